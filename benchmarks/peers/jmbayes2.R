# Rscript jmbayes2.R FOLDER SEED CORES [CLOCK]: a current-value model of y ~ time * x, at JMbayes2's
# defaults. Subjects with a stratum are start-stop rows: of recurrences if there is a clock, else of states.
arguments <- commandArgs(TRUE)
suppressMessages(library(JMbayes2))
visits <- read.csv(file.path(arguments[1], "visits.csv"))
subjects <- read.csv(file.path(arguments[1], "subjects.csv"))

started <- proc.time()[["elapsed"]]
marker <- lme(y ~ time * x, random = ~ time | id, data = visits)
if (is.null(subjects$stratum)) {
  event <- coxph(Surv(end, died) ~ x, data = subjects)
  forms <- NULL
} else {
  subjects$stratum <- factor(subjects$stratum)
  event <- coxph(Surv(start, stop, ended) ~ x:strata(stratum), data = subjects)
  forms <- ~ value(y):stratum
}
fit <- jm(event, marker, time_var = "time", functional_forms = forms,
          recurrent = if (is.na(arguments[4])) FALSE else arguments[4],
          seed = as.integer(arguments[2]), cores = as.integer(arguments[3]))
seconds <- proc.time()[["elapsed"]] - started

kept <- fit$mcmc[c("betas1", "sigmas", "D", "gammas", "alphas", if (!is.na(arguments[4])) c("sigmaF", "alphaF"))]
draws <- lapply(seq_along(kept$alphas), function(chain) {
  data.frame(chain = chain, do.call(cbind, lapply(kept, function(x) as.matrix(x[[chain]]))))
})
write.csv(do.call(rbind, draws), file.path(arguments[1], "draws.csv"), row.names = FALSE)
cat(seconds, fit$control$n_burnin / fit$control$n_iter)

# Rscript readmission.R readmission.rda >readmission.csv: a normal frailty, on either clock.
# coxme integrates it out by Laplace's method, and glmer, on a step hazard, by 15 adaptive nodes.
suppressMessages({library(coxme); library(lme4)})
load(commandArgs(TRUE)[1])
rows <- function(clock, engine, fit, sd) {
  terms <- grep("^(chemo|sex|dukes)", names(fixef(fit)))
  names <- sub("^(chemo|sex|dukes)(.*)", "event.readmission.\\1[\\2]", names(fixef(fit))[terms])
  data.frame(clock, engine, parameter = c(names, "event.sd(frailty)"),
             estimate = round(c(fixef(fit)[terms], sd), 4),
             se = round(c(sqrt(diag(as.matrix(vcov(fit))))[terms], NA), 4))
}
tables <- lapply(c("gap", "calendar"), function(clock) {
  origin <- readmission$t.start * (clock == "gap")
  data <- transform(readmission, from = t.start - origin, to = t.stop - origin)
  cox <- coxme(Surv(from, to, event) ~ chemo + sex + dukes + (1 | id), data = data)
  cuts <- quantile(data$to[data$event == 1], 1:7 / 8)
  steps <- survSplit(Surv(from, to, event) ~ ., data = data, cut = cuts, episode = "step")
  exact <- glmer(event ~ factor(step) + chemo + sex + dukes + offset(log(to - from)) + (1 | id),
                 data = steps, family = poisson, nAGQ = 15, control = glmerControl("bobyqa"))
  rbind(rows(clock, "coxme", cox, sqrt(VarCorr(cox)$id)),
        rows(clock, "glmer", exact, sqrt(c(VarCorr(exact)$id))))
})
write.csv(do.call(rbind, tables), stdout(), row.names = FALSE, quote = FALSE, na = "")

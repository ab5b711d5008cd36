# Rscript changing.R FOLDER: JMbayes2's fit of the tables of trial(300, 2) in validation/test_changing.py.
folder <- commandArgs(TRUE)[1]
suppressMessages(library(JMbayes2))
visits <- read.csv(file.path(folder, "visits.csv"))
stays <- read.csv(file.path(folder, "stays.csv"))
marker <- lme(y ~ year, random = ~ year | id, data = visits)
event <- coxph(Surv(start, stop, died) ~ age + switched, data = stays, model = TRUE)
fit <- jm(event, marker, time_var = "year", cores = 1, n_chains = 3, n_iter = 6000, n_burnin = 1000)
draws <- do.call(cbind, lapply(fit$mcmc[c("betas1", "sigmas", "gammas", "alphas")], as.matrix))
ess <- unlist(lapply(fit$mcmc[c("betas1", "sigmas", "gammas", "alphas")], coda::effectiveSize))
names <- c("y.Intercept", "y.time", "y.sigma", "event.age", "event.switched", "event.value(y)")
table <- data.frame(parameter = names, mean = colMeans(draws), sd = apply(draws, 2, sd), ess_bulk = ess,
                    q2.5 = apply(draws, 2, quantile, 0.025), q97.5 = apply(draws, 2, quantile, 0.975))
write.csv(table, file.path(folder, "changing.csv"), row.names = FALSE)

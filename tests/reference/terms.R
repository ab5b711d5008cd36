# Writes terms.csv. It reads few.csv and many.csv, which `python tests/multicentre.py` writes.
suppressMessages({library(JMbayes2); library(coxme); library(lme4)})
rows <- list()
add <- function(fit, engine, parameter, estimate, se = NA) {
  rows[[length(rows) + 1]] <<- data.frame(fit, engine, parameter, estimate = signif(estimate, 5),
                                          se = signif(se, 4), row.names = NULL)
}
errors <- function(fit) sqrt(diag(as.matrix(vcov(fit))))

pbc2.id$died <- pbc2.id$status != "alive"
fit <- survreg(Surv(years, died) ~ age + drug, pbc2.id)
add("weibull", "survreg", c("event.Intercept", "event.age", "event.drug[D-penicil]"),
    coef(fit), errors(fit)[1:3])
add("weibull", "survreg", "event.sigma", fit$scale, fit$scale * errors(fit)[4])
fit <- survreg(Surv(years, died) ~ 0 + ascites + age + strata(ascites), pbc2.id, dist = "lognormal")
add("lognormal strata", "survreg",
    c("event.ascites[No].Intercept", "event.ascites[Yes].Intercept", "event.age"),
    coef(fit), errors(fit)[1:3])
add("lognormal strata", "survreg", "event.ascites[No].sigma", fit$scale[1], fit$scale[1] * errors(fit)[4])
fit <- coxph(Surv(years, died) ~ age + log(serBilir) + strata(hepatomegaly), pbc2.id)
add("cox strata", "coxph", c("event.age", "event.log(serBilir)"), coef(fit), errors(fit))
fit <- coxph(Surv(years, died) ~ age + prothrombin + tt(prothrombin), pbc2.id,
             tt = function(x, t, ...) x * (t > 3))
add("cox by period", "coxph", c("event.age", "event.prothrombin", "event.prothrombin:I(time > 3)"),
    coef(fit), errors(fit))

for (size in c("few", "many")) {
  visits <- read.csv(paste0(size, ".csv"))
  fit <- lmer(y ~ year + year:arm + (year | id) + (1 | centre), visits)
  add(size, "lme4", c("y.Intercept", "y.time", "y.time:arm[B]"), fixef(fit), errors(fit))
  sds <- lapply(VarCorr(fit), attr, "stddev")
  add(size, "lme4", c("y.sd(Intercept)", "y.sd(time)", "y.sd(centre)", "y.sigma"),
      c(sds$id, sds$centre, sigma(fit)))
  fit <- coxme(Surv(end, died) ~ arm + (1 | centre), visits[!duplicated(visits$id), ])
  add(size, "coxme", "event.arm[B]", fixef(fit), errors(fit))
  add(size, "coxme", "event.sd(centre)", sqrt(VarCorr(fit)$centre))
}

marker <- lme(log(serBilir) ~ year, random = ~ year | id, data = pbc2)
event <- coxph(Surv(years, died) ~ age + drug + strata(hepatomegaly), pbc2.id)
fit <- jm(event, marker, time_var = "year", n_chains = 2, n_iter = 6000, n_burnin = 1000, cores = 1,
          functional_forms = ~ value(log(serBilir)) + value(log(serBilir)):drug)
found <- summary(fit)$Survival
print(found)
add("joint strata", "JMbayes2",
    paste0("event.", c("age", "drug[D-penicil]", "value(y)", "value(y):drug[D-penicil]")),
    found$Mean, found$StDev)
write.csv(do.call(rbind, rows), "terms.csv", row.names = FALSE)

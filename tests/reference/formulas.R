# Writes R's design matrices on invented data: Rscript tests/reference/formulas.R
# Five subjects or more hold each visit time and each age, so that jointdyn has no knot to move.
library(splines)
C <- factor
center <- function(x) scale(x, scale = FALSE)

set.seed(1)
subjects <- data.frame(
  age = sample(rep(c(35, 48, 55, 61, 67, 80), 6)), ecog = sample(rep(0:2, 12)),
  dose = round(runif(36, 1, 9), 1), arm = factor(rep(c("A", "B"), 18)),
  site = factor(rep(c("x", "y", "z"), each = 12))
)
fitted <- data.frame(subject = rep(0:35, each = 6), time = c(0, 1, 3, 6, 12, 24))
fitted <- fitted[fitted$time <= rep(c(24, 24, 6, 12), each = 6), ]
new <- subjects[c(1, 2, 15, 16, 29, 30), ]
new$age <- c(20, 48, 59.5, 61, 80, 95)
new$time <- c(-2, 0, 2.5, 12, 24, 40)

formulas <- c(
  # Logic and arithmetic
  "I((age > 60) + (ecog > 0))", "I(-(age > 60))", "I((age > 60) - (ecog > 0))",
  "I((age > 60) * (ecog > 0))", "I((age > 60) / 2 + (arm == 'B'))", "exp(age > 60)",
  "I(age > 60 & ecog > 0 | arm != 'A')", "I(!age > 60)", "I(-dose**2 / 2 * age)", "I(dose**-1)",
  "I((time > 3) * (time - 3))", "log(dose) + log10(age) + sqrt(dose) + exp(-time)",
  "I(age > 60)", "0 + I(age > 60)", "time:I(age > 60)", "time * I(age > 60)",
  "arm:as.numeric(time > 0)", "I(C(ecog) == 1)",
  # Splines
  "bs(time)", "bs(time, df = 5)", "bs(time, 4)", "bs(time, df = 4, degree = 2)",
  "bs(time, df = 3, degree = 1)", "bs(time, knots = c(9, 2))", "bs(time, df = 2)",
  "bs(time, knots = 6, degree = 1)", "bs(time, df = 4, Boundary.knots = c(-1, 30))",
  "ns(time)", "ns(time, 2)", "ns(time, df = 3)", "ns(time, df = 4)", "ns(time, knots = c(2, 9))",
  "ns(time, knots = c(1, 2, 4, 9, 15))", "ns(time, df = 2, Boundary.knots = c(0, 12))",
  "ns(log(age), knots = 4)", "bs(age, degree = 2)", "ns(time, 2) * arm", "0 + ns(time, 2):site",
  "ns(time, 2):bs(age, knots = 60, degree = 1)",
  # Centring
  "scale(age) + center(dose)", "scale(log(dose)) * arm", "scale(time)", "center(time):site",
  # Factors, with and without an intercept or main effects
  "1", "site", "0 + site", "site - 1", "-1 + site", "0 + arm + site", "0 + age + site + arm",
  "arm * site", "0 + arm * site", "arm:site", "0 + arm:site", "arm + arm:site", "site + arm:site",
  "time:arm", "time + time:arm", "arm + time:arm", "0 + time:arm", "0 + time + time:arm",
  "time:arm + time:site", "time:age + time:arm", "time * arm * site", "time + time:arm:site",
  "arm:site + time:arm:site - 1", "C(ecog)", "C(ecog) * arm", "0 + C(ecog):time", "C(age > 60)",
  # Nesting, powers, removal and precedence
  "arm / site", "arm / time", "(arm + site) / time", "arm / (site + time)", "arm / site / time",
  "(time + arm + age)**2", "(time + arm + site)**3", "(time + arm)**2:age", "(time + arm:site)**2",
  "time * arm:age", "time:arm * age", "(time * arm):age", "(time) * arm:age:dose",
  "arm / time:age", "arm / time * age", "arm * time / age", "time * arm - arm",
  "time * arm - arm:time", "time - age + age", "time + -age", "time + age + -age", "-age + time",
  "time - (age - 1) - 1", "0 + time + 1", "time - 1 - 0", "arm * (1 + time)", "(1 + time):arm",
  "arm * (time - 1)", "time + time + time:time", "(time + age):(arm + age)"
)

design <- function(text) {
  table <- if (grepl("time", text)) cbind(subjects[fitted$subject + 1, ], fitted) else subjects
  frame <- model.frame(as.formula(paste("~", text)), table)
  learnt <- terms(frame)
  # R remembers a centre for new data only under the name scale().
  for (at in grep("^center", names(frame))) {
    x <- attr(learnt, "variables")[[at + 1]][[2]]
    attr(learnt, "predvars")[[at + 1]] <- call("-", x, attr(frame[[at]], "scaled:center"))
  }
  signif(model.matrix(learnt, model.frame(learnt, new, xlev = .getXlevels(learnt, frame))), 10)
}

tables <- c(
  list(subjects = subjects, visits = fitted, new = new),
  suppressWarnings(sapply(formulas, design, simplify = FALSE))
)
sink("tests/reference/formulas.txt")
for (name in names(tables)) {
  cat("# ", name, "\n", sep = "")
  write.csv(tables[[name]], row.names = FALSE)
}

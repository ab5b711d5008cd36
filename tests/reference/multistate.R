# Rscript multistate.R: survfit's estimates from made-up histories with ties, gaps and late entry.
library(survival)
set.seed(17)
history <- function(id) {
  start <- sample(c(0, 0, 0, 3), 1); state <- sample(c("well", "well", "ill"), 1); rows <- NULL
  repeat {
    stop <- start + sample(8, 1)
    to <- sample(c(setdiff(c("well", "ill"), state), "death", "none"), 1, prob = c(6, 2, 1))
    rows <- rbind(rows, data.frame(id, start, stop, state, to))
    if (to %in% c("death", "none")) return(rows)
    start <- stop + sample(c(0, 0, 0, 2), 1); state <- to
  }
}
rows <- do.call(rbind, lapply(0:29, history))
write.csv(rows, "multistate_rows.csv", row.names = FALSE, quote = FALSE)
times <- c(2, 5, 9, 14, 20)
stays <- cumsum(c(TRUE, rows$start[-1] != head(rows$stop, -1) | diff(rows$id) != 0))
first <- table(factor(rows$state[rows$start == 0], c("well", "ill", "death")))
rows$state <- factor(rows$state, c("well", "ill", "death"))
rows$to <- factor(rows$to, c("none", "well", "ill", "death"))
fit <- survfit(Surv(start, stop, to) ~ 1, rows, id = stays, istate = state, p0 = as.vector(first / sum(first)))
chances <- summary(fit, times = times)$pstate
at <- function(fit) summary(fit, times = times, extend = TRUE)$cumhaz
found <- data.frame(
  time = times, well = chances[, 1], ill = chances[, 2],
  calendar = at(survfit(Surv(start, stop, to == "ill") ~ 1, rows, subset = state == "well")),
  count = at(survfit(Surv(start, stop, to %in% c("ill", "well")) ~ 1, rows)),
  gap = at(survfit(Surv(stop - ifelse(duplicated(id), start, 0), to %in% c("ill", "well")) ~ 1, rows,
                   subset = duplicated(id) | start == 0))
)
write.csv(found, "multistate.csv", row.names = FALSE, quote = FALSE)

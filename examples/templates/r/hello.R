writeLines(paste("r adds up to", sum(1:10)))

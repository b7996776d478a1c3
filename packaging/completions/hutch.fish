function __hutch_complete
    set --local typed (commandline --current-token --cut-at-cursor)
    hutch --complete (commandline --tokenize --current-process --cut-at-cursor)[2..] "$typed" 2>/dev/null
end
complete --command hutch --arguments '(__hutch_complete)'

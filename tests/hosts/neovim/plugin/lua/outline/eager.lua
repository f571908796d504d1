return { indent = vim.o.tabstop }

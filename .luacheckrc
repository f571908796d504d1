std = "luajit"
max_line_length = 120
exclude_files = { "build" }
files["types"] = { unused = false, unused_args = false } -- declarations have no bodies
files["**/love/"] = { globals = { "love", "Class" } }
files["**/neovim/"] = { globals = { "vim" } }
files["**/openresty/"] = { read_globals = { "ngx" } }

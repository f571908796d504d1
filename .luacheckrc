std = "luajit"
max_line_length = 120
exclude_files = { "build" }
files["types"] = { unused = false, unused_args = false } -- declarations have no bodies
files["**/love/"] = { globals = { "love" } }
files["tests/hosts/love/"] = { globals = { "love", "Class", "Unit", "LATE", "SHARED", "TILE", "half_of", "score" } }
files["**/neovim/"] = { globals = { "vim" } }
files["**/openresty/"] = { globals = { "ngx" } }

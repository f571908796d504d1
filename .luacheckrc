std = "luajit"
max_line_length = 120
exclude_files = { "build" }
files["types"] = { unused = false, unused_args = false } -- declarations have no bodies

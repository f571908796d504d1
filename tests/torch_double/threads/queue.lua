return require("libthreads").Queue

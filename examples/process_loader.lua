-- A data loader on worker processes. One of them dies, as in a faulty image decoder, and its batch is loaded again.

local holdall = require "holdall"

local BATCHES, BATCH_ROWS, AHEAD, TRIES = 20, 100, 4, 3

-- With `shared = true`, every worker maps the dataset, and none gets a copy.
local dataset = holdall.tensor("float32", { BATCHES * BATCH_ROWS }, { shared = true })
for row = 1, dataset:count() do dataset[row] = row end

local function load_batch(number, try)
  if number == 5 and try == 1 then os.execute "kill -9 $PPID" end -- the shell kills this worker
  return dataset:narrow(1, (number - 1) * BATCH_ROWS + 1, BATCH_ROWS):clone()
end

local pool = holdall.pool { workers = 2, processes = true }
local futures, tasks = {}, {}

local function request(number, try)
  futures[#futures + 1], tasks[#futures + 1] = pool:submit(load_batch, number, try), { number = number, try = try }
end

local requested, loaded, sum = 0, 0, 0
while loaded < BATCHES do
  while requested < BATCHES and #futures < AHEAD do
    requested = requested + 1
    request(requested, 1)
  end
  local index = holdall.wait_any(futures)
  local future, task = table.remove(futures, index), table.remove(tasks, index)
  local ok, batch = pcall(future.wait, future)
  if ok then
    loaded = loaded + 1
    for row = 1, BATCH_ROWS do sum = sum + batch[row] end
  elseif tostring(batch):find "^holdall: crashed" and task.try < TRIES then
    print(("batch %d: %s"):format(task.number, batch:match "[^\n]*"))
    request(task.number, task.try + 1)
  else
    error(batch, 0)
  end
end
pool:close()
print(("%d batches, sum %d"):format(loaded, sum))

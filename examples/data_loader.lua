-- A data loader: workers gather and normalise shuffled batches of a shared dataset, while this thread consumes them.

local ffi = require "ffi"
local holdall = require "holdall"

local ROWS, PIXELS, BATCH_ROWS, EPOCHS = 20000, 784, 128, 2

local images = holdall.tensor("uint8", { ROWS, PIXELS })
do
  local pixels = images:data()
  for i = 0, images:count() - 1 do pixels[i] = math.random(0, 255) end
end

local function statistics(tensor)
  local values, count, sum, squares = tensor:data(), tensor:count(), 0, 0
  for i = 0, count - 1 do sum, squares = sum + values[i], squares + values[i] ^ 2 end
  return sum / count, math.sqrt(squares / count - (sum / count) ^ 2)
end

local mean, deviation = statistics(images)

-- Runs in the workers. Neither `images` nor the batch that it returns is copied.
local function load_batch(rows)
  local batch = holdall.tensor("float32", { #rows, PIXELS })
  local source, target = images:data(), batch:data()
  for i, row in ipairs(rows) do
    local from, to = (row - 1) * PIXELS, (i - 1) * PIXELS
    for pixel = 0, PIXELS - 1 do target[to + pixel] = (source[from + pixel] - mean) / deviation end
  end
  return batch
end

-- Gives the row numbers of each batch of one epoch, and then nil.
local function shuffled_batches()
  local order = {}
  for row = 1, ROWS do
    local place = math.random(row)
    order[row] = order[place]
    order[place] = row
  end
  local taken = 0
  return function()
    if taken == ROWS then return nil end
    local first = taken + 1
    taken = math.min(taken + BATCH_ROWS, ROWS)
    return { unpack(order, first, taken) }
  end
end

ffi.cdef "int isatty(int descriptor);"
local STDERR = 2
local is_watched = ffi.C.isatty(STDERR) == 1 and os.getenv "TERM" ~= "dumb"

-- Replaces the line of progress.
local function show_progress(text)
  if is_watched then io.stderr:write("\r" .. text .. "\27[K") end
end

local pool = holdall.pool { workers = 2 }
for epoch = 1, EPOCHS do
  local rows, squares = 0, 0
  for index, batch in pool:imap(load_batch, shuffled_batches(), { prefetch = 8 }) do
    local batch_rows, batch_mean, batch_deviation = batch:shape()[1], statistics(batch) -- a training step goes here
    rows, squares = rows + batch_rows, squares + batch_rows * (batch_deviation ^ 2 + batch_mean ^ 2)
    show_progress(("epoch %d: batch %d, %3.0f%%"):format(epoch, index, rows / ROWS * 100))
  end
  show_progress ""
  print(("epoch %d: %d rows, root mean square %.3f"):format(epoch, rows, math.sqrt(squares / rows)))
end
pool:close()

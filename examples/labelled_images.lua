-- Writes a dataset of labelled images of varying size, and streams shuffled batches of it from two workers.
--   luajit examples/labelled_images.lua [MEGABYTES [PATH]]

local holdall = require "holdall"

local MEGABYTES, PATH = tonumber(arg[1] or 2000), arg[2] or os.tmpname()
local BATCH, CROP, LARGEST = 32, 64, 320

local most_private = 0
local function note_memory()
  local status = assert(io.open "/proc/self/status")
  most_private = math.max(most_private, status:read("*a"):match "RssAnon:%s*(%d+)" / 1024)
  status:close()
end

local writer, canvas, bytes = holdall.records(PATH, "w"), holdall.tensor("uint8", { 3 * LARGEST * LARGEST }), 0
while bytes < MEGABYTES * 1e6 do
  local label, height, width = math.random(100), math.random(CROP, LARGEST), math.random(CROP, LARGEST)
  local image = canvas:narrow(1, 1, 3 * height * width):reshape({ 3, height, width }):fill(label)
  writer:add { label = label, image = image }
  bytes = bytes + image:count()
end
writer:close()
note_memory()

local dataset = holdall.records(PATH)

-- Runs in the workers. `dataset` travels as its path, and each image is mapped from the file.
local function load_batch(numbers)
  local images, labels = holdall.tensor("float32", { #numbers, 3, CROP, CROP }), {}
  for i, number in ipairs(numbers) do
    local record = dataset:get(number)
    images[i]:copy(record.image:narrow(2, 1, CROP):narrow(3, 1, CROP))
    labels[i] = record.label
  end
  return { images = images, labels = labels }
end

local order, batches = {}, {}
for i = 1, dataset:count() do
  local other = math.random(i)
  order[i] = order[other]
  order[other] = i
end
for first = 1, #order, BATCH do
  batches[#batches + 1] = { unpack(order, first, math.min(first + BATCH - 1, #order)) }
end

local pool, wrong = holdall.pool { workers = 2 }, 0
for _, batch in pool:imap(load_batch, batches, { prefetch = 4 }) do
  for i, label in ipairs(batch.labels) do
    if batch.images:get(i, 3, CROP, CROP) ~= label then wrong = wrong + 1 end
  end
  note_memory()
  batch.images:release()
end
pool:close()

print(("%d images, %.0f MB, in %d batches; %d wrong"):format(#order, bytes / 1e6, #batches, wrong))
print(("Private memory: at most %.0f MiB"):format(most_private))
dataset:close()
if not arg[2] then os.remove(PATH) end

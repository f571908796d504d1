local holdall = require "holdall"
local t = require "harness"
local jobs = require "jobs"

local pool = holdall.pool { workers = 2 }

local function range(count)
  local list = {}
  for i = 1, count do list[i] = i end
  return list
end

local function square(x) return x * x end

local function collect(iterator)
  local indices, results = {}, {}
  for index, result in iterator do indices[#indices + 1], results[index] = index, result end
  return indices, results
end

t.test("map_returns_the_results_in_order_at_any_length", function()
  for _, count in ipairs { 0, 1, 2, 5, 100, 30000 } do
    local results = pool:map(square, range(count))
    t.equal(#results, count)
    for i = 1, count do t.equal(results[i], i * i) end
  end
end)

t.test("nil_and_false_results_keep_their_places", function()
  local function vary(x) return ({ false, nil, "three" })[x] end
  t.same(pool:map(vary, range(3)), { false, nil, "three" })
  t.same({ collect(pool:imap(vary, range(3))) }, { range(3), { false, nil, "three" } })
  t.same(select(2, collect(pool:imap(tostring, { false, true }))), { "false", "true" })
end)

t.test("the_function_is_sent_once_for_each_worker", function()
  for _, run in ipairs { pool.map, function(...) return select(2, collect(pool.imap(...))) end } do
    local calls = 0
    local firsts = 0
    for _, call in ipairs(run(pool, function()
      calls = calls + 1
      return calls
    end, range(500))) do
      firsts = firsts + (call == 1 and 1 or 0)
    end
    t.at_most(firsts, 2, "the number of first calls")
    t.equal(calls, 0)
  end
end)

t.test("each_worker_has_its_own_copy_of_copied_storages", function()
  local copying, count = holdall.pool { workers = 2, storages = "copy" }, holdall.tensor("int32", { 1 })
  local marks = copying:map(function()
    count[1] = count[1] + 1
    jobs.sleep(0.005)
    return { state = tostring(_G), count = count[1] }
  end, range(20))
  local seen = {}
  for _, mark in ipairs(marks) do
    seen[mark.state] = (seen[mark.state] or 0) + 1
    t.equal(mark.count, seen[mark.state])
  end
  t.equal(count[1], 0)
  copying:close()
end)

t.test("a_slow_item_hands_the_rest_of_its_batch_back_and_each_item_runs_once", function()
  local runs, batch, items = holdall.tensor("int32", { 4000 }), {}, {}
  for i = 1, 4000 do items[i] = { index = i, batch = batch } end -- a worker gets one copy of `batch` with each
  pool:map(function(item)
    assert(not item.batch.was_slow, "an item waited behind a slow one")
    runs[item.index] = runs[item.index] + 1
    item.batch.was_slow = item.index > 2000 and item.index <= 2020
    if item.batch.was_slow then jobs.sleep(0.01) end
  end, items)
  for i = 1, 4000 do t.equal(runs[i], 1) end
end)

t.test("max_bytes_limits_an_item_and_not_a_batch", function()
  local strict, list = holdall.pool { workers = 1, max_bytes = 1000 }, {}
  for i = 1, 300 do list[i] = (" "):rep(600) .. i end
  t.equal(strict:map(tonumber, list)[300], 300)
  list[250] = ("1"):rep(2000)
  t.raises(function() strict:map(tonumber, list) end, "holdall: too_large:", "item 250")
  strict:close()
end)

local function each_way(check)
  check(function(fn, list) return pool:map(fn, list) end)
  check(function(fn, list) return collect(pool:imap(fn, list)) end)
  check(function(fn, list) return collect(pool:imap(fn, list, { ordered = false })) end)
end

t.test("errors_name_the_item", function()
  each_way(function(run)
    local list = range(900)
    t.raises(function() run(function(x) assert(x ~= 777, "boom") end, list) end, "boom", "in item 777,", "traceback")
    t.raises(function() run(function(x) return { at = x == 777 and newproxy() } end, list) end,
      "holdall: unsendable:", "result.at", "in item 777,")
    t.same(t.raises(function() run(function(x) return x == 777 and error { code = x } end, list) end), { code = 777 })
    list[777] = { log = newproxy() }
    t.raises(function() run(type, list) end, "holdall: unsendable:", "item 777.log")
    t.raises(function() run(function() return list end, {}) end, "holdall: unsendable:", "job -> upvalue list")
  end)
end)

t.test("an_error_is_not_held_back_behind_a_slow_item", function()
  each_way(function(run)
    local gate = jobs.gate()
    t.raises(function() run(function(x) return x == 1 and jobs.wait_for(gate) or error "quick" end, { 1, 2 }) end,
      "quick", "item 2")
    jobs.open(gate)
  end)
end)

-- Returns the iterator once the items that it has drawn are done.
local function settled_imap(...)
  local alone = holdall.pool { workers = 1 }
  local results = alone:imap(...)
  alone:submit(type, 1):wait()
  return results
end

t.test("ordered_imap_yields_the_quick_items_before_a_failure_and_then_ends", function()
  local results = settled_imap(function(x) return x ~= 4 and x or error "boom" end, range(9), { prefetch = 9 })
  for i = 1, 3 do t.same({ results() }, { i, i }) end
  t.raises(results, "boom")
  t.equal(results(), nil)
end)

t.test("an_error_of_the_source_comes_after_the_items_that_it_gave", function()
  local drawn = 0
  local results = settled_imap(square, function()
    drawn = drawn + 1
    return drawn < 3 and drawn or error "dry"
  end, { prefetch = 3 })
  t.same({ { results() }, { results() } }, { { 1, 1 }, { 2, 4 } })
  t.raises(results, "dry")
end)

t.test("unordered_imap_yields_each_result_as_it_comes", function()
  local gate, order = jobs.gate(), {}
  local function job(x) return x == 1 and jobs.wait_for(gate) or x * 10 end
  for index, result in pool:imap(job, range(6), { ordered = false }) do
    t.equal(result, index * 10)
    order[#order + 1] = index
    if #order == 5 then jobs.open(gate) end
  end
  t.same(order, { 2, 3, 4, 5, 6, 1 })
end)

t.test("imap_draws_no_further_ahead_than_prefetch", function()
  for _, ordered in ipairs { true, false } do
    local drawn, yielded, item = 0, 0, {}
    local function endless()
      drawn = drawn + 1
      item.number = drawn
      return item
    end
    for index, number in pool:imap(function(x) return x.number end, endless, { prefetch = 3, ordered = ordered }) do
      yielded = yielded + 1
      t.same({ number, drawn }, { index, yielded + 3 })
      if yielded == 50 then break end
    end
    t.equal(yielded, 50)
  end
end)

t.test("a_callable_table_is_an_iterator_and_not_an_empty_list", function()
  local countdown = setmetatable({ left = 3 }, {
    __call = function(self)
      self.left = self.left - 1
      return self.left > 0 and self.left or nil
    end,
  })
  t.same({ collect(pool:imap(square, countdown)) }, { range(2), { 4, 1 } })
end)

t.test("leaving_imap_early_leaves_nothing_for_the_next", function()
  for index in pool:imap(function() return "stale" end, range(100), { prefetch = 50 }) do
    if index == 2 then break end
  end
  t.same({ collect(pool:imap(square, range(4))) }, { range(4), { 1, 4, 9, 16 } })
  t.same(pool:map(square, range(3)), { 1, 4, 9 })
end)

t.test("one_imap_can_feed_another_on_the_same_pool", function()
  local squares = pool:imap(square, range(50))
  local _, results = collect(pool:imap(math.sqrt, function() return (select(2, squares())) end))
  t.same(results, range(50))
end)

t.test("a_backlog_smaller_than_the_work_in_flight_does_not_deadlock", function()
  local narrow = holdall.pool { workers = 2, backlog = 1 }
  t.equal(#narrow:map(square, range(500)), 500)
  t.equal(#collect(narrow:imap(square, range(500), { prefetch = 100 })), 500)
  narrow:close()
end)

t.test("closing_the_pool_ends_an_imap_with_an_error", function()
  local results = pool:imap(square, range(100))
  results()
  pool:close()
  t.raises(function() collect(results) end, "holdall: closed:")
end)

---@meta _
-- Messages, which C defines, for editors and type checkers. docs/threads.md describes their handles.

---An encoded value that refers to its storages.
---@class holdall.Message
---Lets go of the storages, and makes the message's handle expire.
---@field release fun(self: self)
---A short string that `holdall.decode` accepts while the message lives; `once` keeps it alive until its first decode.
---@field handle fun(self: self, options?: { once?: boolean }): string

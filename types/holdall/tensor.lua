---@meta _
-- Tensors and storages, which C defines, for editors and type checkers. docs/tensors.md describes them.

---@alias holdall.Dtype
---| "bool" | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64"
---| "float8_e4m3" | "float8_e5m2" | "float16" | "bfloat16" | "float32" | "float64" | "complex64" | "complex128"

---Cdata stands for a complex number, or an integer beyond 2^53.
---@alias holdall.Element number|boolean|ffi.cdata*

---What tensors and storages have in common.
---@class holdall.Elements
---@field [integer] any
---@field dtype fun(self: self): holdall.Dtype
---@field data fun(self: self): ffi.cdata*
---@field totable fun(self: self): any
---@field is_read_only fun(self: self): boolean
---@field release fun(self: self)
---@operator len: integer

---@class holdall.Storage: holdall.Elements
---@field bytes fun(self: self): integer
---@field kind fun(self: self): "private"|"shared"|"mapped"|"foreign"

---@class holdall.Tensor: holdall.Elements
---@field shape fun(self: self): integer[]
---@field strides fun(self: self): integer[]
---@field count fun(self: self): integer
---@field is_contiguous fun(self: self): boolean
---@field get fun(self: self, ...: integer): any
---@field set fun(self: self, ...: holdall.Element) the indices, then the value
---@field select fun(self: self, dimension: integer, index: integer): holdall.Tensor
---@field narrow fun(self: self, dimension: integer, first: integer, length: integer): holdall.Tensor
---@field transpose fun(self: self, a: integer, b: integer): holdall.Tensor
---@field reshape fun(self: self, shape: integer[]): holdall.Tensor
---@field fill fun(self: self, value: holdall.Element): holdall.Tensor
---@field copy fun(self: self, from: holdall.Tensor|table): holdall.Tensor
---@field clone fun(self: self): holdall.Tensor
---@field storage fun(self: self): holdall.Storage

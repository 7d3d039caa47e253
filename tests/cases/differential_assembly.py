"""SPIR-V assembly that applies operations to given operands."""
from differential_models import BOOL, U32, U64, Matrix

MODULE = """
    OpCapability Shader
    OpCapability Int8
    OpCapability Int16
    OpCapability Int64
    OpCapability Float16
    OpCapability Float64
    OpCapability DotProduct
    OpCapability DotProductInputAll
    OpCapability DotProductInput4x8Bit
    OpCapability DotProductInput4x8BitPacked
    OpExtension "SPV_KHR_integer_dot_product"
    %glsl = OpExtInstImport "GLSL.std.450"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %given %made %index
    OpExecutionMode %main LocalSize {lanes} 1 1
    %file = OpString "operations"
    OpName %given "given"
    OpName %made "made"
    OpDecorate %index BuiltIn LocalInvocationIndex
    OpDecorate %words ArrayStride 8
    OpDecorate %Block Block
    OpMemberDecorate %Block 0 Offset 0
    OpDecorate %given DescriptorSet 0
    OpDecorate %given Binding 0
    OpDecorate %made DescriptorSet 0
    OpDecorate %made Binding 1
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %bool = OpTypeBool
    %uint8 = OpTypeInt 8 0
    %uint16 = OpTypeInt 16 0
    %uint32 = OpTypeInt 32 0
    %uint64 = OpTypeInt 64 0
    %float16 = OpTypeFloat 16
    %float32 = OpTypeFloat 32
    %float64 = OpTypeFloat 64
    %words = OpTypeRuntimeArray %uint64
    %Block = OpTypeStruct %words
    %to_block = OpTypePointer StorageBuffer %Block
    %to_word = OpTypePointer StorageBuffer %uint64
    %to_index = OpTypePointer Input %uint32
    %given = OpVariable %to_block StorageBuffer
    %made = OpVariable %to_block StorageBuffer
    %index = OpVariable %to_index Input
    {declarations}
    %main = OpFunction %void None %function
    %start = OpLabel
    %lane = OpLoad %uint32 %index
    {body}
    OpReturn
    OpFunctionEnd
"""


class Assembly:
    """A module in which line k applies operation k. Every scalar passes through a buffer as a word of 64 bits."""

    def __init__(self, mode):
        self.mode, self.declared, self.body, self.operands, self.results, self.line = mode, {}, [], 0, 0, 0

    def declare(self, text):
        return self.declared.setdefault(text, f"%d{len(self.declared)}")

    def emit(self, text):
        self.body.append(f"%v{len(self.body)} = {text}")
        return f"%v{len(self.body) - 1}"

    def type_of(self, kind, size):
        if isinstance(size, Matrix):
            return self.declare(f"OpTypeMatrix {self.type_of(kind, size.rows)} {size.columns}")
        return self.declare(f"OpTypeVector %{kind} {size}") if size > 1 else f"%{kind}"

    def constant(self, kind, value):
        return self.declare(f"OpConstant %{kind} {value}")

    def place(self, buffer, row, lanes):
        at = self.emit(f"OpIAdd %uint32 %lane {self.constant(U32, row * lanes)}")
        return self.emit(f"OpAccessChain %to_word {buffer} {self.constant(U32, 0)} {at}")

    def scalar(self, kind, words):
        self.operands += 1
        if self.mode == "spec":
            if kind == BOOL:
                return self.declare(f"OpSpecConstant{bool(words[0])} %bool")
            value = words[:1].astype(f"u{kind.itemsize}").view(kind)[0]
            return self.declare(
                f"OpSpecConstant %{kind} " + (self.spelt(words[0], kind) if kind.kind == "f" else str(value))
            )
        if self.mode == "constant":
            word = self.constant(U64, words[0])
        else:
            word = self.emit(f"OpLoad %uint64 {self.place('%given', self.operands - 1, len(words))}")
        if kind == BOOL:
            return self.emit(f"OpINotEqual %bool {word} {self.constant(U64, 0)}")
        word = self.emit(f"OpUConvert %uint{8 * kind.itemsize} {word}") if kind.itemsize < 8 else word
        return self.emit(f"OpBitcast %{kind} {word}")

    @staticmethod
    def spelt(word, kind):
        """The assembler takes any word after an exclamation mark."""
        return " ".join(f"!{int(word) >> shift & 0xFFFFFFFF}" for shift in range(0, 8 * kind.itemsize, 32))

    def compose(self, kind, size, scalars):
        if isinstance(size, Matrix):
            scalars = [self.compose(kind, size.rows, scalars[at:][: size.rows]) for at in range(0, size, size.rows)]
        rest = f"{self.type_of(kind, size)} {' '.join(scalars)}"
        if size == 1:
            return scalars[0]
        is_spec = self.mode == "spec"
        return self.declare(f"OpSpecConstantComposite {rest}") if is_spec else self.emit(f"OpCompositeConstruct {rest}")

    def store(self, kind, value, lanes):
        if kind == BOOL:
            word = self.emit(f"OpSelect %uint64 {value} {self.constant(U64, 1)} {self.constant(U64, 0)}")
        else:
            word = self.emit(f"OpBitcast %uint{8 * kind.itemsize} {value}")
            word = self.emit(f"OpUConvert %uint64 {word}") if kind.itemsize < 8 else word
        self.body.append(f"OpStore {self.place('%made', self.results, lanes)} {word}")
        self.results += 1

    def add(self, operation, words):
        self.line += 1
        self.body.append(f"OpLine %file {self.line} 0")
        columns = iter(words.T)
        operands = " ".join(
            self.compose(kind, size, [self.scalar(kind, next(columns)) for _ in range(size)])
            for kind, size in operation.operands
        )
        operands += f" {operation.literal}"
        types = [self.type_of(*result) for result in operation.results]
        whole, name = self.declare(f"OpTypeStruct {' '.join(types)}") if types[1:] else types[0], operation.name
        if self.mode == "spec":
            made = self.declare(f"OpSpecConstantOp {whole} {name} {operands}")
        else:
            made = self.emit(
                (f"OpExtInst {whole} %glsl {name[1:]} " if name[0] == "." else f"Op{name} {whole} ") + operands
            )
        for member, (kind, size) in enumerate(operation.results):
            for at in range(size):
                path = [member] * (len(types) > 1)
                path += divmod(at, size.rows) if isinstance(size, Matrix) else [at] * (size > 1)
                part = self.emit(f"OpCompositeExtract %{kind} {made} {' '.join(map(str, path))}") if path else made
                self.store(kind, part, len(words))

    def text(self, lanes):
        declarations = "\n".join(f"{name} = {text}" for text, name in self.declared.items())
        return MODULE.format(lanes=lanes, declarations=declarations, body="\n".join(self.body))

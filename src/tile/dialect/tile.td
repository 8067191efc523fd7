include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/Properties.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TileDialect : Dialect {
  let name = "tile";
  let cppNamespace = "::warpmat::tile";
  let summary = "Matrices that a warp holds in its registers";
  let description = [{
    The lanes of a warp execute each op together. No op names an instruction: the types say what
    is computed, and the lowering finds the target's instructions for it in the catalogue.
  }];
  let useDefaultTypePrinterParser = 1;
}

def MatrixType : TypeDef<TileDialect, "Matrix"> {
  let mnemonic = "matrix";
  let summary = "tile";
  let description = [{
    `!tile.matrix<16x32xbf16, a>` has 16 rows and 32 columns, and is laid out to be the first
    factor of a product. The other roles are `b` and `acc`. Signless integers count as signed.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$cols, "::mlir::Type":$elementType,
                        "::warpmat::tile::Role":$role);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    Tile tile() const;
    /// The element type without a sign, as `arith` computes with it.
    ::mlir::Type scalar() const;
  }];
}

class TileOp<string mnemonic, list<Trait> traits = []> : Op<TileDialect, mnemonic, traits> {
  let hasVerifier = 1;
}

defvar window = [{
  $memref `[` $indices `]` (`stride` $stride^)? (`extent` `(` $extent^ `)`)? attr-dict
}];

def LoadOp : TileOp<"load", [AttrSizedOperandSegments]> {
  let summary = "Reads a tile from global or workgroup memory";
  let description = [{
    Element (r, c) is `memref[..., i + r, j + c]`, or `memref[..., i + c, j + r]` with `transpose`.
    With a `stride`, the rows in memory are that many elements apart, whatever the memref says.
    With an `extent`, only that many rows and columns of the tile are read, and the rest is zero.

    ```mlir
    %a = tile.load %A[%i, %k] extent(%rows, %cols) : memref<?x?xf16> -> !tile.matrix<16x16xf16, a>
    ```
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$memref, Variadic<Index>:$indices,
                       Optional<Index>:$stride, Variadic<Index>:$extent, UnitAttr:$transpose);
  let results = (outs MatrixType:$tile);
  let assemblyFormat = !strconcat(window, "`:` type($memref) `->` qualified(type($tile))");
}

def StoreOp : TileOp<"store", [AttrSizedOperandSegments]> {
  let summary = "Writes a tile to the elements that `tile.load` would read";
  let arguments = (ins MatrixType:$tile, Arg<AnyMemRef, "", [MemWrite]>:$memref,
                       Variadic<Index>:$indices, Optional<Index>:$stride, Variadic<Index>:$extent,
                       UnitAttr:$transpose);
  let assemblyFormat =
      !strconcat("$tile `,`", window, "`:` qualified(type($tile)) `,` type($memref)");
}

// Unused, it may be erased. It is not `Pure`, so that nothing moves it out of a branch or a loop.
def MmaOp : TileOp<"mma", [NoMemoryEffect, InferTypeOpAdaptor]> {
  let summary = "Computes a * b + c";
  let description = [{
    The result has the type of `c`. Without a `c` it has the rows of `a`, the columns of `b` and the
    widest element type in which a chip sums such products.

    ```mlir
    %d = tile.mma %a, %b : !tile.matrix<32x64xsi4, a>, !tile.matrix<64x8xui4, b>
    ```
  }];
  let arguments = (ins MatrixType:$a, MatrixType:$b, Optional<MatrixType>:$c);
  let results = (outs MatrixType:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $c^)? attr-dict
    `:` qualified(type($a)) `,` qualified(type($b)) (`,` qualified(type($c))^)?
  }];
}

def SplatOp : TileOp<"splat", [Pure]> {
  let summary = "Makes a tile of one value";
  let arguments = (ins AnyTypeOf<[AnyInteger, AnyFloat]>:$value);
  let results = (outs MatrixType:$tile);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` qualified(type($tile))";
}

def MapOp : TileOp<"map", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Computes each element of a tile from the same element of others";
  let description = [{
    The body takes an element of each input and, if it wants them, the row and column as `index`.
    It may read memory. The tiles agree in shape and role, and may differ in element type.

    ```mlir
    %half = tile.map(%sum) : (!sums) -> !halves {
    ^bb0(%x: f32):
      %y = arith.truncf %x : f32 to f16
      tile.yield %y : f16
    }
    ```
  }];
  let arguments = (ins Variadic<MatrixType>:$inputs);
  let results = (outs MatrixType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` functional-type($inputs, $result) $region";
}

def YieldOp : TileOp<"yield", [Pure, Terminator, HasParent<"MapOp">]> {
  let summary = "Gives the element that `tile.map` computes";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def CastOp : TileOp<"cast", [NoMemoryEffect]> {
  let summary = "Gives a tile another role, so that a result can be a factor";
  let arguments = (ins MatrixType:$source);
  let results = (outs MatrixType:$result);
  let assemblyFormat = [{
    $source attr-dict `:` qualified(type($source)) `->` qualified(type($result))
  }];
}

let cppNamespace = "::warpmat::tile" in {
def Reduction : I32EnumAttr<"Reduction", "reduction", [
  I32EnumAttrCase<"add", 0>, I32EnumAttrCase<"mul", 1>,
  I32EnumAttrCase<"max", 2>, I32EnumAttrCase<"min", 3>]>;
def Line : I32EnumAttr<"Line", "row or column", [
  I32EnumAttrCase<"row", 0>, I32EnumAttrCase<"col", 1>]>;
}

def ReduceOp : TileOp<"reduce", [NoMemoryEffect]> {
  let summary = "Fills each row or column with its sum, product, maximum or minimum";
  let description = [{
    The rows of the result may be of another length when rows are reduced, and so may columns.
    The order of a sum is not specified. A maximum or minimum passes over NaNs.

    ```mlir
    %top = tile.reduce max per row %scores : !tile.matrix<16x64xf32, acc> -> !tile.matrix<16x8xf32, acc>
    ```
  }];
  let arguments = (ins Reduction:$kind, Line:$line, MatrixType:$source);
  let results = (outs MatrixType:$result);
  let assemblyFormat = [{
    $kind `per` $line $source attr-dict `:` qualified(type($source)) `->` qualified(type($result))
  }];
}

def ExtractOp : TileOp<"extract", [NoMemoryEffect]> {
  let summary = "Reads one of the elements that a lane owns";
  let description = [{
    Across the warp, the indices below rows * cols / lanes reach each element once. Which lane owns
    which element is not specified.
  }];
  let arguments = (ins MatrixType:$tile, Index:$index);
  let results = (outs AnyTypeOf<[AnyInteger, AnyFloat]>:$value);
  let assemblyFormat = "$tile `[` $index `]` attr-dict `:` qualified(type($tile)) `->` type($value)";
}

def InsertOp : TileOp<"insert", [NoMemoryEffect, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Replaces the element that `tile.extract` would read";
  let arguments = (ins AnyTypeOf<[AnyInteger, AnyFloat]>:$value, MatrixType:$tile, Index:$index);
  let results = (outs MatrixType:$result);
  let assemblyFormat = [{
    $value `,` $tile `[` $index `]` attr-dict `:` type($value) `,` qualified(type($tile))
  }];
}

// What the other ops are lowered to, besides the llvm dialect. In that one each register of a tile
// takes several ops with attributes, and MLIR's work on those would be most of a compile.
class LoweredOp<string mnemonic, list<Trait> traits = []> : Op<TileDialect, mnemonic, traits>;

// Were it an attribute, its name would be looked up each time that MLIR lists the op's attributes.
def TextProp : Property<"::mlir::StringAttr", "string"> {
  let convertToAttribute = "return $_storage;";
  let convertFromAttribute = [{
    $_storage = ::llvm::dyn_cast<::mlir::StringAttr>($_attr);
    if (!$_storage) return $_diag() << "expected a string";
    return ::mlir::success();
  }];
  let hashProperty = "::mlir::hash_value(::mlir::Attribute($_storage))";
  let parser = [{
    if (::mlir::failed($_parser.parseAttribute($_storage))) return ::mlir::failure();
  }];
  let readFromMlirBytecode = [{
    if (::mlir::failed($_reader.readAttribute($_storage))) return ::mlir::failure();
  }];
  let writeToMlirBytecode = "$_writer.writeAttribute($_storage);";
}

def CallOp : LoweredOp<"call"> {
  let summary = "Calls an intrinsic, or one of the checker's marks";
  let description = [{ Where LLVM returns a structure, this has a result for each field. }];
  let arguments = (ins TextProp:$callee, Variadic<AnyType>:$args);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$callee `(` $args `)` attr-dict `:` functional-type($args, $results)";
}

def AssemblyOp : LoweredOp<"assembly"> {
  let summary = "Runs a piece of assembly, with results as `tile.call` has them";
  let arguments = (ins TextProp:$text, TextProp:$constraints, Variadic<AnyType>:$args);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $text `,` $constraints `(` $args `)` attr-dict `:` functional-type($args, $results)
  }];
}

def ReadOp : LoweredOp<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads a value from a number of bytes after a pointer";
  let arguments = (ins AnyType:$pointer, I64Prop:$offset, I32Prop:$alignment);
  let results = (outs AnyType:$value);
  let assemblyFormat = [{
    $pointer `+` $offset `align` $alignment attr-dict `:` functional-type($pointer, $value)
  }];
}

def WriteOp : LoweredOp<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores a value where `tile.read` would load it";
  let arguments = (ins AnyType:$value, AnyType:$pointer, I64Prop:$offset, I32Prop:$alignment);
  let assemblyFormat = [{
    $value `,` $pointer `+` $offset `align` $alignment attr-dict `:` type($value) `,` type($pointer)
  }];
}

def JoinOp : LoweredOp<"join", [Pure]> {
  let summary = "Makes a vector, array or structure of its parts";
  let arguments = (ins Variadic<AnyType>:$parts);
  let results = (outs AnyType:$whole);
  let assemblyFormat = "$parts attr-dict `:` functional-type($parts, $whole)";
}

def SplitOp : LoweredOp<"split", [Pure]> {
  let summary = "Takes a vector, array or structure apart";
  let arguments = (ins AnyType:$whole);
  let results = (outs Variadic<AnyType>:$parts);
  let assemblyFormat = "$whole attr-dict `:` functional-type($whole, $parts)";
}

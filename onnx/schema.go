package onnx

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tensorio/tensorio/tensor"
)

// The numbers of the fields that are read, by message, as onnx.proto names them.
const (
	modelIRVersion     = 1
	modelGraph         = 7
	modelMetadataProps = 14
	modelTrainingInfo  = 20
	modelFunctions     = 25

	trainingInitialization = 1
	trainingAlgorithm      = 2

	functionName           = 1
	functionNode           = 7
	functionAttributeProto = 11

	graphNode              = 1
	graphInitializer       = 5
	graphSparseInitializer = 15

	nodeOutput    = 2
	nodeOpType    = 4
	nodeAttribute = 5
	nodeDomain    = 7

	attributeName          = 1
	attributeFloat         = 2
	attributeInt           = 3
	attributeString        = 4
	attributeTensor        = 5
	attributeGraph         = 6
	attributeFloats        = 7
	attributeInts          = 8
	attributeStrings       = 9
	attributeTensors       = 10
	attributeGraphs        = 11
	attributeType          = 20
	attributeRefAttrName   = 21
	attributeSparseTensor  = 22
	attributeSparseTensors = 23

	tensorDims         = 1
	tensorDataType     = 2
	tensorSegment      = 3
	tensorFloatData    = 4
	tensorInt32Data    = 5
	tensorStringData   = 6
	tensorInt64Data    = 7
	tensorName         = 8
	tensorRawData      = 9
	tensorDoubleData   = 10
	tensorUint64Data   = 11
	tensorExternalData = 13
	tensorDataLocation = 14

	sparseValues  = 1
	sparseIndices = 2
	sparseDims    = 3

	pairKey   = 1
	pairValue = 2
)

// element is one of the format's element types.
type element struct {
	dtype tensor.DType // empty for strings
	bits  int
	list  protowire.Number // the field that holds elements that are not raw
}

// elements is indexed by TensorProto.DataType.
var elements = []element{
	1:  {tensor.Float32, 32, tensorFloatData},
	2:  {tensor.Uint8, 8, tensorInt32Data},
	3:  {tensor.Int8, 8, tensorInt32Data},
	4:  {tensor.Uint16, 16, tensorInt32Data},
	5:  {tensor.Int16, 16, tensorInt32Data},
	6:  {tensor.Int32, 32, tensorInt32Data},
	7:  {tensor.Int64, 64, tensorInt64Data},
	8:  {"", 8, tensorStringData},
	9:  {tensor.Bool, 8, tensorInt32Data},
	10: {tensor.Float16, 16, tensorInt32Data},
	11: {tensor.Float64, 64, tensorDoubleData},
	12: {tensor.Uint32, 32, tensorUint64Data},
	13: {tensor.Uint64, 64, tensorUint64Data},
	14: {tensor.Complex64, 64, tensorFloatData},
	15: {tensor.Complex128, 128, tensorDoubleData},
	16: {tensor.BF16, 16, tensorInt32Data},
	17: {tensor.Float8E4M3FN, 8, tensorInt32Data},
	18: {tensor.Float8E4M3FNUZ, 8, tensorInt32Data},
	19: {tensor.Float8E5M2, 8, tensorInt32Data},
	20: {tensor.Float8E5M2FNUZ, 8, tensorInt32Data},
	21: {tensor.Uint8, 4, tensorInt32Data},
	22: {tensor.Int8, 4, tensorInt32Data},
	23: {tensor.Float4E2M1FN, 4, tensorInt32Data},
	24: {tensor.Float8E8M0FNU, 8, tensorInt32Data},
	25: {tensor.Uint8, 2, tensorInt32Data},
	26: {tensor.Int8, 2, tensorInt32Data},
}

// item returns how an item of e's list is written, and how many bytes of raw data it stands for.
func (e element) item() (kind protowire.Type, size int) {
	switch e.list {
	case tensorFloatData:
		return protowire.Fixed32Type, 4
	case tensorDoubleData:
		return protowire.Fixed64Type, 8
	}
	return protowire.VarintType, max(e.bits/8, 1)
}

// plainAttribute is a type of attribute that holds numbers or strings.
type plainAttribute struct {
	dataType int // in elements
	field    protowire.Number
	isList   bool
}

// plainAttributes is keyed by AttributeProto.AttributeType.
var plainAttributes = map[int64]plainAttribute{
	1: {1, attributeFloat, false},
	2: {7, attributeInt, false},
	3: {8, attributeString, false},
	6: {1, attributeFloats, true},
	7: {7, attributeInts, true},
	8: {8, attributeStrings, true},
}

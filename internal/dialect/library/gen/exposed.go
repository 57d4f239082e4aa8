package main

const hostPath = "github.com/skein/skein/host"

// hidden are the names of package host that only the kernel may use. Source
// sees all the rest of it.
var hidden = []string{"New", "NewSurface", "Kernel"}

// exposed lists, for each standard package, the functions, types and variables
// that source may use. Every constant is exposed. The lists are spelled out so
// that a new release of Go adds nothing unseen. Generic functions are not
// here: package library implements them.
var exposed = map[string]string{
	"bytes": `Buffer Clone Compare Contains ContainsAny ContainsFunc ContainsRune Count Cut CutPrefix CutSuffix
		Equal EqualFold Fields HasPrefix HasSuffix Index IndexAny IndexByte IndexFunc IndexRune Join LastIndex
		LastIndexByte NewBuffer NewBufferString NewReader Reader Repeat Replace ReplaceAll Runes Split SplitN
		ToLower ToUpper ToValidUTF8 Trim TrimFunc TrimLeft TrimPrefix TrimRight TrimSpace TrimSuffix`,
	"cmp":          ``,
	"encoding/hex": `DecodeString EncodeToString`,
	"encoding/json": `Compact Decoder Delim Encoder Indent Marshal MarshalIndent NewDecoder NewEncoder Number
		RawMessage SyntaxError Token Unmarshal Valid`,
	"errors": `As ErrUnsupported Is Join New Unwrap`,
	"fmt":    `Errorf Fprint Fprintf Fprintln Print Printf Println Sprint Sprintf Sprintln Sscan Sscanf Stringer`,
	"io":     `EOF ErrUnexpectedEOF Reader Writer`,
	"maps":   ``,
	"math": `Abs Acos Asin Atan Atan2 Cbrt Ceil Copysign Cos Cosh Erf Exp Exp2 Float32bits Float32frombits
		Float64bits Float64frombits Floor Gamma Hypot Inf IsInf IsNaN Log Log10 Log1p Log2 Max Min Mod Modf NaN
		Pow Pow10 Remainder Round RoundToEven Signbit Sin Sinh Sqrt Tan Tanh Trunc`,
	"math/bits": `LeadingZeros64 Len Len64 OnesCount OnesCount64 RotateLeft32 RotateLeft64 TrailingZeros TrailingZeros64`,
	"path":      `Base Clean Dir Ext IsAbs Join Match Split`,
	"regexp":    `Compile Match MatchString MustCompile QuoteMeta Regexp`,
	"slices":    ``,
	"sort": `Float64s Ints IntsAreSorted Search SearchFloat64s SearchInts SearchStrings Slice SliceIsSorted
		SliceStable Strings StringsAreSorted`,
	"strconv": `AppendBool AppendFloat AppendInt AppendQuote Atoi ErrRange ErrSyntax FormatBool FormatFloat
		FormatInt FormatUint IsPrint Itoa NumError ParseBool ParseFloat ParseInt ParseUint Quote QuoteRune
		QuoteToASCII QuotedPrefix Unquote UnquoteChar`,
	"strings": `Builder Clone Compare Contains ContainsAny ContainsFunc ContainsRune Count Cut CutPrefix CutSuffix
		EqualFold Fields FieldsFunc FieldsSeq HasPrefix HasSuffix Index IndexAny IndexByte IndexFunc IndexRune
		Join LastIndex LastIndexAny LastIndexByte LastIndexFunc Lines Map NewReader NewReplacer Reader Repeat
		Replace ReplaceAll Replacer Split SplitAfter SplitAfterN SplitAfterSeq SplitN SplitSeq Title ToLower
		ToTitle ToUpper ToValidUTF8 Trim TrimFunc TrimLeft TrimLeftFunc TrimPrefix TrimRight TrimRightFunc
		TrimSpace TrimSuffix`,
	"unicode": `Arabic Cyrillic Greek Han Hangul Hebrew Hiragana In Is IsControl IsDigit IsGraphic IsLetter IsLower
		IsMark IsNumber IsPrint IsPunct IsSpace IsSymbol IsTitle IsUpper Katakana Latin Mn RangeTable SimpleFold
		ToLower ToTitle ToUpper`,
	"unicode/utf8": `AppendRune DecodeLastRune DecodeLastRuneInString DecodeRune DecodeRuneInString EncodeRune
		FullRune FullRuneInString RuneCount RuneCountInString RuneLen RuneStart Valid ValidRune ValidString`,
}

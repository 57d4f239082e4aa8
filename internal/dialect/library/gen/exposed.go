package main

const hostPath = "github.com/skein/skein/host"

// hidden are the names of package host that only the kernel may use. Source
// sees all the rest of it.
var hidden = []string{"New", "NewSurface", "Kernel"}

// exposed lists, for each standard package, the functions, types and variables
// that source may use. Every constant is exposed. The lists are explicit so
// that a new release of Go adds nothing unreviewed. Generic functions are not
// here: package library implements them.
var exposed = map[string]string{
	"bufio": `ErrTooLong NewReader NewReaderSize NewScanner NewWriter Reader ScanBytes ScanLines ScanRunes ScanWords Scanner
		SplitFunc Writer`,
	"bytes": `Buffer Clone Compare Contains ContainsAny ContainsFunc ContainsRune Count Cut CutPrefix CutSuffix
		Equal EqualFold Fields HasPrefix HasSuffix Index IndexAny IndexByte IndexFunc IndexRune Join LastIndex
		LastIndexByte NewBuffer NewBufferString NewReader Reader Repeat Replace ReplaceAll Runes Split SplitN
		ToLower ToUpper ToValidUTF8 Trim TrimFunc TrimLeft TrimPrefix TrimRight TrimSpace TrimSuffix`,
	"cmp":             ``,
	"container/heap":  `Fix Init Interface Pop Push Remove`,
	"container/list":  `Element List New`,
	"crypto/hmac":     `Equal New`,
	"crypto/md5":      `New Sum`,
	"crypto/sha1":     `New Sum`,
	"crypto/sha256":   `New New224 Sum224 Sum256`,
	"crypto/sha512":   `New New384 Sum384 Sum512`,
	"encoding/base64": `CorruptInputError Encoding RawStdEncoding RawURLEncoding StdEncoding URLEncoding`,
	"encoding/binary": `AppendUvarint AppendVarint BigEndian LittleEndian PutUvarint PutVarint Uvarint Varint`,
	"encoding/csv":    `ErrBareQuote ErrFieldCount ErrQuote NewReader NewWriter ParseError Reader Writer`,
	"encoding/hex":    `Decode DecodeString DecodedLen Dump Encode EncodeToString EncodedLen`,
	"encoding/json": `Compact Decoder Delim Encoder Indent Marshal MarshalIndent NewDecoder NewEncoder Number
		RawMessage SyntaxError Token Unmarshal Valid`,
	"errors":     `As ErrUnsupported Is Join New Unwrap`,
	"fmt":        `Errorf Fprint Fprintf Fprintln Print Printf Println Sprint Sprintf Sprintln Sscan Sscanf Sscanln Stringer`,
	"hash":       `Hash Hash32 Hash64`,
	"hash/crc32": `ChecksumIEEE NewIEEE`,
	"hash/fnv":   `New32 New32a New64 New64a`,
	"html":       `EscapeString UnescapeString`,
	"io":         `Copy Discard EOF ErrUnexpectedEOF LimitReader MultiReader MultiWriter ReadAll ReadFull Reader WriteString Writer`,
	"maps":       ``,
	"math": `Abs Acos Acosh Asin Asinh Atan Atan2 Atanh Cbrt Ceil Copysign Cos Cosh Dim Erf Erfc Erfinv Exp Exp2 Expm1
		Frexp Ldexp Lgamma Nextafter Remainder Sincos Float32bits Float32frombits
		Float64bits Float64frombits Floor Gamma Hypot Inf IsInf IsNaN Log Log10 Log1p Log2 Max Min Mod Modf NaN
		Pow Pow10 Round RoundToEven Signbit Sin Sinh Sqrt Tan Tanh Trunc`,
	"math/big": `Accuracy Float Int NewFloat NewInt NewRat ParseFloat Rat RoundingMode Word`,
	"math/bits": `Add64 LeadingZeros LeadingZeros32 LeadingZeros64 Len Len32 Len64 Mul64 OnesCount OnesCount32 OnesCount64
		OnesCount8 Reverse32 Reverse64 Reverse8 RotateLeft32 RotateLeft64 TrailingZeros TrailingZeros32 TrailingZeros64`,
	"net/url": `Error JoinPath Parse ParseQuery ParseRequestURI PathEscape PathUnescape QueryEscape QueryUnescape URL User
		UserPassword Userinfo Values`,
	"path":          `Base Clean Dir Ext IsAbs Join Match Split`,
	"path/filepath": `Base Clean Dir Ext FromSlash IsAbs IsLocal Join Match Rel Split SplitList ToSlash`,
	"regexp":        `Compile Match MatchString MustCompile QuoteMeta Regexp`,
	"slices":        ``,
	"sort": `Float64Slice Float64s Float64sAreSorted IntSlice Interface Ints IntsAreSorted IsSorted Reverse Search SearchFloat64s
		SearchInts SearchStrings Slice SliceIsSorted SliceStable Sort Stable StringSlice Strings StringsAreSorted`,
	"strconv": `AppendBool AppendFloat AppendInt AppendQuote Atoi ErrRange ErrSyntax FormatBool FormatFloat
		FormatInt FormatUint IsPrint Itoa NumError ParseBool ParseFloat ParseInt ParseUint Quote QuoteRune
		QuoteToASCII QuotedPrefix Unquote UnquoteChar`,
	"strings": `Builder Clone Compare Contains ContainsAny ContainsFunc ContainsRune Count Cut CutPrefix CutSuffix
		EqualFold Fields FieldsFunc FieldsSeq HasPrefix HasSuffix Index IndexAny IndexByte IndexFunc IndexRune
		Join LastIndex LastIndexAny LastIndexByte LastIndexFunc Lines Map NewReader NewReplacer Reader Repeat
		Replace ReplaceAll Replacer Split SplitAfter SplitAfterN SplitAfterSeq SplitN SplitSeq Title ToLower
		ToTitle ToUpper ToValidUTF8 Trim TrimFunc TrimLeft TrimLeftFunc TrimPrefix TrimRight TrimRightFunc
		TrimSpace TrimSuffix`,
	"text/tabwriter": `NewWriter Writer`,
	"time": `Date Duration FixedZone LoadLocation Local Location Month Parse ParseDuration ParseError ParseInLocation Time UTC
		Unix UnixMicro UnixMilli Weekday`,
	"unicode": `Arabic Cyrillic Greek Han Hangul Hebrew Hiragana In Is IsControl IsDigit IsGraphic IsLetter IsLower
		IsMark IsNumber IsPrint IsPunct IsSpace IsSymbol IsTitle IsUpper Katakana Latin Mn RangeTable SimpleFold
		ToLower ToTitle ToUpper`,
	"unicode/utf16": `Decode DecodeRune Encode EncodeRune IsSurrogate`,
	"unicode/utf8": `AppendRune DecodeLastRune DecodeLastRuneInString DecodeRune DecodeRuneInString EncodeRune
		FullRune FullRuneInString RuneCount RuneCountInString RuneLen RuneStart Valid ValidRune ValidString`,
}

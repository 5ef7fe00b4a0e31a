package determinism

import (
	"go/types"
	"slices"
	"strings"

	"github.com/sagagen/sagagen/generator/internal/contract"
	"github.com/sagagen/sagagen/generator/internal/gotypes"
)

// rule refuses some names of a package whose source is not read. A name is "F", "V" or "T.M", and
// a pattern that ends in * matches by prefix. "*" alone matches every function, but no method.
type rule struct {
	names string
	fault fault
}

var (
	randomRules = []rule{
		{"New NewSource NewZipf NewPCG NewChaCha8", fault{}},
		{"*", usesRandom},
	}
	keyRules     = []rule{{"GenerateKey* GenerateMultiPrimeKey Sign SignASN1 SignPSS Encrypt*", usesRandom}}
	parseRules   = []rule{{"ParseFiles ParseGlob Template.ParseFiles Template.ParseGlob", usesFiles}}
	mapKeysRules = []rule{{"Keys Values All", usesMapOrder}}
)

// standardRules is the explicit list for the standard library, by import path. The first rule that
// matches decides, and whatever none matches passes.
var standardRules = map[string][]rule{
	"archive/zip": {{"OpenReader", usesFiles}},
	"context": {
		{"WithTimeout* WithDeadline*", usesTimer},
		{"AfterFunc", startsGoroutine},
	},
	"crypto/ecdh":    {{"Curve.GenerateKey", usesRandom}},
	"crypto/ecdsa":   keyRules,
	"crypto/ed25519": {{"GenerateKey", usesRandom}},
	"crypto/mlkem":   keyRules,
	"crypto/rand":    {{"* Reader", usesRandom}},
	"crypto/rsa":     keyRules,
	"crypto/tls":     {{"Dial* Listen Conn.*", usesNet}, {"LoadX509KeyPair", usesFiles}},
	"crypto/x509":    {{"SystemCertPool", usesFiles}},
	"database/sql":   {{"Open* DB.* Conn.* Tx.* Stmt.* Row.* Rows.*", doesIO}},
	"flag":           {{"* CommandLine", readsEnv}},
	"fmt":            {{"Scan*", usesFiles}},
	"hash/maphash":   {{"MakeSeed Hash.Sum*", usesRandom}},
	"html/template":  parseRules,
	"io":             {{"Pipe", usesChannel}},
	"io/ioutil":      {{"ReadFile ReadDir WriteFile Temp*", usesFiles}},
	"log":            {{"Fatal* Logger.Fatal*", exits}},
	"maps":           mapKeysRules,
	"math/rand":      randomRules,
	"math/rand/v2":   randomRules,
	"mime":           {{"TypeByExtension ExtensionsByType", usesFiles}},
	"mime/multipart": {{"NewWriter", usesRandom}},
	"net": {
		{"Dial* Listen* Lookup* Resolve* Interfaces InterfaceAddrs InterfaceBy* File* Conn.* conn.* TCPConn.* UDPConn.* UnixConn.*", usesNet},
	},
	"net/http": {
		{"Get Head Post PostForm Serve ServeTLS ListenAndServe* Client.* Transport.* RoundTripper.* Server.* DefaultClient DefaultTransport", usesNet},
	},
	"net/rpc":  {{"* Client.*", usesNet}},
	"net/smtp": {{"Dial SendMail Client.*", usesNet}},
	"os": {
		{"Is* Expand NewSyscallError", fault{}},
		{"Exit", exits},
		{"Args Get* LookupEnv Environ ExpandEnv Setenv Unsetenv Clearenv Hostname Executable User* TempDir", readsEnv},
		{"StartProcess FindProcess Process.*", doesIO},
		{"* Stdin File.* Root.*", usesFiles},
	},
	"os/exec":       {{"* Cmd.*", doesIO}},
	"os/signal":     {{"*", readsEnv}},
	"os/user":       {{"*", readsEnv}},
	"path/filepath": {{"Abs EvalSymlinks Glob Walk WalkDir", usesFiles}},
	"plugin":        {{"Open", usesFiles}},
	"reflect": {
		{"Value.MapKeys Value.MapRange", usesMapOrder},
		{"Select Value.Send Value.Recv Value.TrySend Value.TryRecv", usesChannel},
	},
	"runtime": {
		{"Goexit Gosched", startsGoroutine},
		{"Num* GOMAXPROCS GOROOT Version ReadMemStats", readsEnv},
	},
	"runtime/debug": {{"ReadBuildInfo", readsEnv}},
	"sync": {
		{"WaitGroup.*", startsGoroutine},
		{"Mutex.* RWMutex.* Locker.* Cond.* Once.* Map.*", usesLock},
	},
	"sync/atomic":   {{"* Bool.* Int* Uint* Pointer.* Value.*", usesLock}},
	"syscall":       {{"*", doesIO}},
	"text/template": parseRules,
	"time": {
		{"Now Since Until", readsClock},
		{"Sleep After AfterFunc Tick NewTimer NewTicker", usesTimer},
		{"Local Time.Local", usesZone},
	},
}

// thirdPartyRules lists well-known libraries by package name, which forks and major versions share.
var thirdPartyRules = map[string][]rule{
	"uuid": {
		{"NewV3 NewV5 NewMD5 NewSHA1 NewHash", fault{}},
		{"New* GenerateUUID*", makesID},
	},
	"ulid":      {{"Make MustNewDefault DefaultEntropy", makesID}, {"Now", readsClock}},
	"xid":       {{"New NewWithTime", makesID}},
	"ksuid":     {{"New NewRandom*", makesID}},
	"cuid":      {{"New* Slug", makesID}},
	"cuid2":     {{"Generate Init", makesID}},
	"gonanoid":  {{"*", makesID}},
	"nanoid":    {{"*", makesID}},
	"shortid":   {{"Generate MustGenerate", makesID}},
	"shortuuid": {{"New NewWithEncoder NewWithAlphabet", makesID}},
	"snowflake": {{"Node.Generate", makesID}},
	"sonyflake": {{"Sonyflake.NextID", makesID}},
	"bson":      {{"NewObjectID", makesID}},
	"primitive": {{"NewObjectID", makesID}},
	"rand":      randomRules,
	"gofakeit":  {{"*", usesRandom}},

	"clock":       {{"New", readsClock}},
	"clockwork":   {{"NewRealClock", readsClock}},
	"timestamppb": {{"Now", readsClock}},

	"env":       {{"Parse*", readsEnv}},
	"envconfig": {{"Process MustProcess", readsEnv}},
	"godotenv":  {{"Load Overload Read", readsEnv}},
	"viper":     {{"* Viper.*", readsEnv}},

	"errgroup":     {{"Group.*", startsGoroutine}},
	"conc":         {{"WaitGroup.*", startsGoroutine}},
	"semaphore":    {{"Weighted.*", usesLock}},
	"singleflight": {{"Group.*", usesLock}},

	"maps": mapKeysRules,
	"lo": {
		{"Keys Values Entries ToPairs MapToSlice", usesMapOrder},
		{"Shuffle Sample Samples RandomString", usesRandom},
	},
	"resty": {{"Request.*", usesNet}},
	"unix":  {{"*", doesIO}},
}

// externalFault judges a function or package variable whose source is not read. The zero fault passes it.
func externalFault(obj types.Object) fault {
	path := obj.Pkg().Path()
	if path == contract.SagaPath {
		return fault{}
	}
	fn, isFunc := obj.(*types.Func)
	rules := thirdPartyRules[obj.Pkg().Name()]
	if isStandard(path) {
		rules = standardRules[path]
	}
	name := refOf(obj).Name
	for _, r := range rules {
		if matches(r.names, name) || isFunc && name == obj.Name() && strings.HasPrefix(r.names, "*") {
			return r.fault
		}
	}
	switch {
	case !isFunc || isStandard(path) || isLogging(fn) || !looksLikeIO(fn):
		return fault{}
	case strings.HasPrefix(path, contract.RuntimePrefix):
		return usesEngine
	}
	return doesIO
}

func externalName(obj types.Object) string { return obj.Pkg().Name() + "." + refOf(obj).Name }

func isStandard(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return !strings.Contains(first, ".")
}

// matches reports whether name is one of the space-separated patterns.
func matches(patterns, name string) bool {
	for p := range strings.FieldsSeq(patterns) {
		if prefix, ok := strings.CutSuffix(p, "*"); p == name || ok && prefix != "" && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// looksLikeIO is the rule for a third-party function that no list names.
func looksLikeIO(fn *types.Func) bool {
	recv := receiverName(fn)
	for _, suffix := range []string{"Client", "Conn", "Connection", "DB", "Producer", "Consumer"} {
		if strings.HasSuffix(recv, suffix) {
			return true
		}
	}
	if recv == "" && matches("Dial* Connect*", fn.Name()) {
		return true
	}
	sig := fn.Signature()
	for p := range sig.Params().Variables() {
		if gotypes.IsNamed(p.Type(), "context", "Context") || isHandle(p.Type()) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(sig.Results().Variables()), func(r *types.Var) bool { return isHandle(r.Type()) })
}

// isHandle reports whether t is a standard type that exists to reach the world outside.
func isHandle(t types.Type) bool {
	t = gotypes.Deref(t)
	return gotypes.IsNamed(t, "net/http", "Client", "Response") || gotypes.IsNamed(t, "net", "Conn", "Listener") ||
		gotypes.IsNamed(t, "database/sql", "DB", "Tx", "Conn", "Rows", "Row", "Result")
}

// isLogging reports whether fn only prints, which changes nothing that a workflow can see.
func isLogging(fn *types.Func) bool {
	return fn.Pkg() != nil && (matches("log slog zap zerolog logrus", fn.Pkg().Name()) || isFunc(fn, "fmt", "Print*"))
}

// isDurable reports whether fn is a function of the saga package that reads or writes the history.
func isDurable(fn *types.Func) bool {
	return isFunc(fn, contract.SagaPath, "Sleep Now Record Scope Go First Commit Escalate Patched Future.Get Future.Cancel Reply.Send Reply.Refuse")
}

// externalRole says what a function whose source is not read does with the value in a slot.
func externalRole(fn *types.Func, slot int) role {
	switch {
	case slot == 0:
		if changesReceiver(fn) {
			return mutated
		}
	case slot == 2 && isFunc(fn, contract.SagaPath, "Record"):
		return recorded
	case slot == 2 && isFunc(fn, contract.SagaPath, "Go Scope"):
		return branch
	case slot == 2 && (fn.Name() == "Unmarshal" || isFunc(fn, "errors", "As")):
		return mutated
	case slot == 2 && isFunc(fn, "maps", "DeleteFunc"), slot == 3 && isFunc(fn, "maps", "EqualFunc"):
		return shuffled
	case slot == 2 && isFunc(fn, "maps", "Insert"):
		return sorted
	case slot != 1:
	case isFunc(fn, "slices", "Sorted* Contains ContainsFunc Max Min"), isFunc(fn, "maps", "Collect"):
		return sorted
	case isFunc(fn, "slices", "Sort*"), isFunc(fn, "sort", "Strings Ints Float64s Slice SliceStable Sort Stable"):
		return sorted | mutated
	case isFunc(fn, "slices", "Reverse Delete* Compact* Insert Replace"),
		isFunc(fn, "maps", "Copy Insert DeleteFunc"),
		isFunc(fn, "container/heap", "Init Push Pop Fix Remove"),
		isFunc(fn, "fmt", "Fprint*"), isFunc(fn, "io", "WriteString Copy"):
		return mutated
	}
	return 0
}

// changesReceiver guesses from a method's name and signature whether it changes its receiver.
func changesReceiver(fn *types.Func) bool {
	sig := fn.Signature()
	if sig.Recv() == nil {
		return false
	}
	recv := sig.Recv().Type()
	switch recv.Underlying().(type) {
	case *types.Pointer, *types.Map:
	default:
		return false
	}
	switch {
	case fn.Pkg().Name() == "rand":
		return true
	case isLogging(fn), isFunc(fn, "strings", "Replacer.*"):
		return false
	case fn.Pkg().Path() == "math/big" && sig.Results().Len() > 0 && types.Identical(sig.Results().At(0).Type(), recv):
		return true
	}
	// The first word of the name: Add and AddDate, but not Addr.
	verb := fn.Name()
	if i := strings.IndexFunc(verb[1:], func(r rune) bool { return r < 'a' || r > 'z' }); i >= 0 {
		verb = verb[:i+1]
	}
	return matches("Add Clear Del Delete Inc Insert Pop Push Put Remove Reset Scan Set Store Swap Truncate Unmarshal Write", verb)
}

// onlyReads reports whether a function whose source is not read leaves a pointer argument alone.
func onlyReads(fn *types.Func) bool {
	return fn.Pkg() != nil && (matches("math/big "+contract.BindPath, fn.Pkg().Path()) || isLogging(fn) ||
		matches("Marshal* Encode* Sprint* Fprint* Errorf Is Equal DeepEqual Cmp Compare Execute* TypeOf", fn.Name()))
}

// callbacks returns the methods that fn may call on the values it is given as interfaces.
func callbacks(fn *types.Func) []string {
	const printing, encoding = "String Error Format GoString ", "MarshalJSON MarshalText MarshalXML "
	switch name := fn.Pkg().Name(); {
	case name == "fmt" && !isFunc(fn, "fmt", "Print*"), name == "template":
		return strings.Fields(printing)
	case isFunc(fn, "errors", "Is As AsType Unwrap"):
		return strings.Fields("Is As Unwrap")
	case matches("json xml", name) && matches("Marshal* Encode", fn.Name()):
		return strings.Fields(encoding)
	case matches("json xml", name) && matches("Unmarshal Decode", fn.Name()):
		return strings.Fields("UnmarshalJSON UnmarshalText UnmarshalXML")
	}
	return nil
}

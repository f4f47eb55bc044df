package audit

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/text"
)

// decodeInto is decode for a run of lines. It reuses the lists of e.
func decodeInto(line []byte, e *Event) (err error) {
	if !parseCanonical(string(line), e) {
		*e, err = decode(line)
	}
	return err
}

// parseCanonical decodes a line that is laid out as encode writes it, several times as fast as
// encoding/json. It gives up on any other line, valid or not, and leaves that to decode.
// The event's strings share the memory of line, and its lists reuse those that e had.
func parseCanonical(line string, e *Event) bool {
	p := parser{rest: line}
	old := *e
	*e = Event{Version: version}
	e.ID = p.after(idPrefix[:len(idPrefix)-1]).string()
	e.Time = p.after(`,"time":`).time()
	e.User = p.after(`,"user":`).string()
	e.UID = uint32(p.after(`,"uid":`).number(32))
	if p.accept(`,"behind":{"user":`) {
		e.Invoker = &Person{p.string(), uint32(p.after(`,"uid":`).number(32))}
		p.after("}")
	}
	e.Host = p.after(`,"host":`).string()
	e.Cwd = p.after(`,"cwd":`).name()
	e.Argv = list(p.after(`,"argv":`), old.Argv, p.name)
	e.Outcome = Outcome(p.after(`,"outcome":`).string())
	e.Files = int64(p.after(`,"files":`).number(63))
	e.Bytes = int64(p.after(`,"bytes":`).number(63))
	p.optionalFields(e, &old)
	p.after("}")
	isEvent := e.ID != "" && e.Outcome != ""
	return isEvent && !p.failed && p.rest == ""
}

func (p *parser) optionalFields(e, old *Event) {
	if p.accept(`,"job":`) {
		e.Job = p.string()
	}
	if p.accept(`,"allowed":`) {
		e.Allowed = list(p, old.Allowed, p.string)
	}
	e.Partial = p.accept(`,"partial":true`)
	if p.accept(`,"targets":`) {
		e.Targets = list(p, old.Targets, p.target)
	}
	if p.accept(`,"rules":`) {
		e.Rules = list(p, old.Rules, p.string)
	}
	if p.accept(`,"reason":`) {
		e.Reason = p.string()
	}
	e.Abnormal = p.accept(`,"abnormal":true`)
	if p.accept(`,"operation":`) {
		e.Operation = p.string()
	}
	e.Remains = p.accept(`,"remains":true`)
	e.Copy = p.accept(`,"copy":true`)
	if p.accept(`,"approvers":`) {
		e.Approvers = list(p, old.Approvers, p.string)
	}
	if p.accept(`,"stores":`) {
		e.Stores = list(p, old.Stores, p.name)
	}
	if p.accept(`,"logged_in":`) {
		e.LoggedIn = p.name()
	}
	if p.accept(`,"logged_trees":`) {
		e.LoggedTrees = list(p, old.LoggedTrees, p.tree)
	}
	e.Shortened = p.accept(`,"shortened":true`)
}

// A parser consumes JSON. Once it has failed, what it returns means nothing.
type parser struct {
	rest   string
	failed bool
}

func (p *parser) fail() { p.rest, p.failed = "", true }

func (p *parser) accept(literal string) bool {
	if len(p.rest) < len(literal) || p.rest[:len(literal)] != literal {
		return false
	}
	p.rest = p.rest[len(literal):]
	return true
}

// after consumes a literal that has to come next.
func (p *parser) after(literal string) *parser {
	if !p.accept(literal) {
		p.fail()
	}
	return p
}

// list consumes an array, and stores its items over those of old.
func list[T any](p *parser, old []T, item func() T) []T {
	if p.after("[").accept("]") {
		return []T{}
	}
	items := append(old[:0], item())
	for p.accept(",") {
		items = append(items, item())
	}
	p.after("]")
	return items
}

func (p *parser) target() Target {
	t := Target{Kind: p.after(`{"kind":`).string(), Path: p.after(`,"path":`).name()}
	if p.accept(`,"to":`) {
		t.To = p.name()
	}
	t.Inside = p.accept(`,"inside":true`)
	p.after("}")
	return t
}

func (p *parser) tree() LoggedTree {
	tree := LoggedTree{p.after(`{"name":`).name(), p.after(`,"inode":`).number(64)}
	p.after("}")
	return tree
}

func (p *parser) number(bits int) uint64 {
	end := 0
	for end < len(p.rest) && isDigit(p.rest[end]) {
		end++
	}
	digits := p.rest[:end]
	p.rest = p.rest[end:]
	n, err := strconv.ParseUint(digits, 10, bits)
	if err != nil || (end > 1 && digits[0] == '0') {
		p.fail()
	}
	return n
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (p *parser) time() (t time.Time) {
	token, _ := p.quoted()
	if !strings.HasSuffix(token, `Z"`) || t.UnmarshalJSON([]byte(token)) != nil {
		p.fail()
	}
	return t.UTC()
}

func (p *parser) string() string {
	token, verbatim := p.quoted()
	if verbatim {
		return token[1 : len(token)-1]
	}
	var s string
	if json.Unmarshal([]byte(token), &s) != nil {
		p.fail()
	}
	return s
}

func (p *parser) name() text.Name {
	token, verbatim := p.quoted()
	if verbatim {
		return text.Name(token[1 : len(token)-1])
	}
	var name text.Name
	if data := []byte(token); !json.Valid(data) || name.UnmarshalJSON(data) != nil {
		p.fail()
	}
	return name
}

// isPlain holds the bytes that stand for themselves in any JSON string.
var isPlain = func() (plain [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

// plainEnd returns the index of the first byte from i on that is not plain.
func plainEnd(s string, i int) int {
	for i < len(s) && isPlain[s[i]] {
		i++
	}
	return i
}

// quoted consumes a string and returns it with its quotes, and whether it needs no decoding.
func (p *parser) quoted() (token string, verbatim bool) {
	s := p.rest
	if !strings.HasPrefix(s, `"`) {
		p.fail()
		return "", false
	}
	verbatim, ascii := true, true
	for i := plainEnd(s, 1); i < len(s); i = plainEnd(s, i+1) {
		switch b := s[i]; {
		case b == '"':
			token, p.rest = s[:i+1], s[i+1:]
			return token, verbatim && (ascii || utf8.ValidString(token))
		case b == '\\':
			verbatim = false
			i++
		case b >= utf8.RuneSelf:
			ascii = false
		default:
			verbatim = false
		}
	}
	p.fail()
	return "", false
}

const (
	idPrefix   = `{"version":1,"id":"`
	timePrefix = `","time":"`
	// secondLayout is how a stored time starts. Times in UTC sort as these bytes do.
	secondLayout = "2006-01-02T15:04:05"
)

// peek returns the id of a line and its time, and reads nothing between those and the
// line's end. It fails for a line that looks torn, or that does not start as encode would start it.
func peek(line []byte) (id, stamp []byte, ok bool) {
	rest, ok := bytes.CutPrefix(line, []byte(idPrefix))
	end := bytes.IndexByte(rest, '"')
	if !ok || end < 0 {
		return nil, nil, false
	}
	id = rest[:end]
	rest, ok = bytes.CutPrefix(rest[end:], []byte(timePrefix))
	end = bytes.IndexByte(rest, '"')
	if !ok || end <= len(secondLayout) {
		return nil, nil, false
	}
	isUTC := rest[end-1] == 'Z' && rest[len(secondLayout)-len(":04:05")] == ':'
	return id, rest[:end], isUTC && line[len(line)-1] == '}'
}

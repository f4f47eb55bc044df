package text_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/internal/text"
)

func TestForms(t *testing.T) {
	now := time.Now()
	for _, c := range [][2]string{
		{text.Quote("a b"), `'a b'`},
		{text.Quote("it's"), `"it's"`},
		{text.Quote("it's $x"), `'it'\''s $x'`},
		{text.Quote("a\nb\x1b"), `'a'$'\n''b'$'\033'`},
		{text.Quote("é\xff"), `'é'$'\377'`},
		{text.QuoteASCII("é"), `''$'\303\251'`},
		{text.Line([]string{"rm", "", "a*", "/x/é.exr"}), `rm '' 'a*' /x/é.exr`},
		{text.Safe("a\x1b[2J\u202e\xff\n"), `a\x1b[2J\xe2\x80\xae\xff\n`},
		{text.SafeLines("a\r\nb"), "a\\r\nb"},
		{text.Size(9_800_000_000), "9.8 GB"},
		{text.Size(999) + text.Size(1000) + text.Size(9_960) + text.Size(999_600) + text.Size(math.MaxInt64), "999 B1.0 kB10 kB1.0 MB9.2 EB"},
		{fmt.Sprint(text.SizeUnit("GiB")) + fmt.Sprint(text.SizeUnit("k")) + fmt.Sprint(text.SizeUnit("ib")), "1.073741824e+09 true1000 true0 false"},
		{text.Count(999) + " " + text.Count(-123456) + " " + text.Count(1234567), "999 -123,456 1,234,567"},
		{text.Plural(1, "entry") + text.Plural(1204, "entry") + text.Plural(2, "day"), "1 entry1,204 entries2 days"},
		{text.Duration(14 * 24 * time.Hour), "14 days"},
		{text.Duration(90 * time.Minute), "90 minutes"},
		{text.ExactDuration(49*time.Hour) + ", " + text.ExactDuration(90*time.Second), "49 hours, 1m30s"},
		{text.Ago(now.Add(-75*time.Hour), now), "3 days ago"},
		{text.Ago(now.Add(time.Hour), now), "just now"},
		{text.Cause(fmt.Errorf("x: %w", &fs.PathError{Op: "open", Path: "p", Err: syscall.EACCES})), "Permission denied"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func oddNames() []string {
	pieces := []string{"a", " ", "'", `"`, `\`, "$(x)", "`", "!", "~", "#", "\n", "\x1b", "\x7f", "\xff", "\xed\xb2\x80", "é", "\u202e", "\ufffd", "\U000e0080", "😀", `\udc80`}
	r := rand.New(rand.NewPCG(1, 2))
	names := make([]string, 500)
	for i := range names {
		for range r.IntN(6) {
			names[i] += pieces[r.IntN(len(pieces))]
		}
	}
	return names
}

func TestBashReadsQuotedNamesBack(t *testing.T) {
	testenv.Need(t, "bash")
	names := oddNames()
	out, err := exec.Command("bash", "-c", `printf '%s\0' `+text.Line(names)).Output()
	testenv.Must(t, err)
	for i, got := range strings.Split(string(out), "\x00")[:len(names)] {
		if got != names[i] {
			t.Errorf("%q came back as %q", names[i], got)
		}
	}
}

func FuzzName(f *testing.F) {
	for _, name := range oddNames()[:100] {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		data, err := json.Marshal(text.Name(name))
		testenv.Must(t, err)
		var back text.Name
		testenv.Must(t, json.Unmarshal(data, &back))
		if string(back) != name || text.Safe(string(data)) != string(data) {
			t.Errorf("%q came back from %s as %q", name, data, back)
		}
		var plain string
		if testenv.Must(t, json.Unmarshal(data, &plain)); utf8.ValidString(name) && plain != name {
			t.Errorf("another reader sees %q as %q", name, plain)
		}
	})
}

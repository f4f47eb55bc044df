package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func fixtureLines(t testing.TB) [][]byte {
	data, err := os.ReadFile("testdata/log-v1.jsonl")
	testenv.Must(t, err)
	return bytes.Split(bytes.TrimSpace(data), []byte("\n\n"))
}

func TestVersion1IsReadAndWrittenAsEver(t *testing.T) {
	for _, line := range fixtureLines(t) {
		e, err := decode(line)
		testenv.Must(t, err)
		if record, _ := encode(e); string(record) != "\n"+string(line)+"\n" {
			t.Errorf("got  %s\nwant %s", record, line)
		}
	}
	if _, err := decode([]byte(`{"version":2,"id":{}}`)); !errors.Is(err, errNewer) {
		t.Errorf("got %v", err)
	}
}

func TestIDs(t *testing.T) {
	a, b := NewID(), NewID()
	if a == b || !regexp.MustCompile(`^\d{6}-\d{6}-[0-9a-z]{6}$`).MatchString(a) {
		t.Fatal(a, b)
	}
}

func FuzzEvent(f *testing.F) {
	for _, line := range fixtureLines(f) {
		f.Add(line)
	}
	f.Add([]byte(`{"version":1,"id":"a","time":"0000-01-01T00:00:00+01:00","argv":[],"outcome":"done"}`))
	f.Add([]byte(`{"version":1,"id":"a","argv":[],"outcome":"done","logged_in":"x","targets":[{"path":"."},{"path":"a/"}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		e, err := decode(line)
		if err != nil {
			return
		}
		record, err := encode(e)
		if err != nil || bytes.Count(record, []byte("\n")) != 2 || !json.Valid(syslogJSON(e)) {
			t.Fatalf("%v: %q", err, record)
		}
		if _, err := decode(record); err != nil {
			t.Fatal(err)
		}
		pathHistory{{path: "/show/ts2"}}.concerns(&entry{Event: e, store: "/mnt/.rmguard"})
		var out bytes.Buffer
		printEvent(&out, e, nil)
		if bytes.ContainsAny(out.Bytes(), "\x1b\r\x00") || bytes.Count(out.Bytes(), []byte("\n")) != bytes.Count(out.Bytes(), []byte("\n  "))+1 {
			t.Fatalf("unsafe for a terminal: %q", out.Bytes())
		}
	})
}

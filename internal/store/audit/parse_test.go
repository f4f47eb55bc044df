package audit

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

// fill sets every stored field beneath v.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("é \"\\\n")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(version)
	case reflect.Uint32, reflect.Uint64:
		v.SetUint(7)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	}
}

func fullLine(t testing.TB) (Event, []byte) {
	var e Event
	fill(reflect.ValueOf(&e).Elem())
	record, err := encode(e)
	testenv.Must(t, err)
	return e, bytes.TrimSpace(record)
}

// A field that parseCanonical does not know would make every line that has it slow to read.
func TestEveryFieldIsParsedQuickly(t *testing.T) {
	want, line := fullLine(t)
	var got Event
	if !parseCanonical(string(line), &got) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v from %s", got, line)
	}
}

func FuzzParseCanonical(f *testing.F) {
	_, full := fullLine(f)
	for _, line := range append(fixtureLines(f), full) {
		f.Add(string(line))
		for old, odd := range map[string]string{`"uid":`: `"uid":0`, `"files":`: `"files":99999999999999999999`, `"host":"`: "\"host\":\"\xff", `"cwd":"`: "\"cwd\":\"\t", `"argv":["`: `"argv":["\x`} {
			f.Add(strings.Replace(string(line), old, odd, 1))
		}
	}
	f.Fuzz(func(t *testing.T, line string) {
		var got Event
		if !parseCanonical(line, &got) {
			return
		}
		if want, err := decode([]byte(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v, %v", got, want, err)
		}
		if _, stamp, ok := peek([]byte(line)); ok && !bytes.HasPrefix(stamp, []byte(got.Time.Format(secondLayout))) {
			t.Fatalf("peek gives %s for %v", stamp, got.Time)
		}
	})
}

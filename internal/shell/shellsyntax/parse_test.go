package shellsyntax

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func TestHostileNestingIsRefused(t *testing.T) {
	for _, c := range []struct{ start, unit, end string }{
		{"", "$(", ""}, {"", "((", ""}, {"", "( ", ""}, {"", "{ ", ""}, {"", "${a:-", ""}, {"", `"$(`, ""},
		{"", "$((", ""}, {"", "<(", ""}, {"", "${a[", ""}, {"", "if ", ""}, {"", "f() ", ""}, {"", "time ", ""},
		{"[[ ", "! ", "a ]]"}, {"[[ ", "a && ", "a ]]"}, {"", "a && ", "a"}, {"", "a | ", "a"},
		{"((", "1+", "1))"}, {"((", "- ", "1))"}, {"((", "a=", "1))"}, {"${a:", "1+", "1}"},
		{"if a; then b; ", "elif a; then b; ", "fi"}, {"", "cat <<E\n$(", ""},
	} {
		_, err := Parse([]byte(c.start + strings.Repeat(c.unit, 1<<19/len(c.unit)) + c.end))
		if e := new(Error); !errors.As(err, &e) || !e.Limit {
			t.Errorf("%q repeated: got %v, want a limit", c.unit, err)
		}
	}
}

func TestDocumentedLimitsHold(t *testing.T) {
	nest := func(open, shut string) string {
		return strings.Repeat(open, MaxNesting) + "a" + strings.Repeat(shut, MaxNesting)
	}
	for _, code := range []string{
		nest(`"$(`, `)"`), nest("$((", "))"), nest("{ ", "; }"), nest("${a:-", "}"), nest("if a; then ", "; fi"),
		strings.Repeat("a && ", MaxChain) + "a", "#" + strings.Repeat("(", MaxSize-1),
	} {
		if _, err := Parse([]byte(code)); err != nil {
			t.Errorf("%.20q: %v", code, err)
		}
	}
	if _, err := Parse(make([]byte, MaxSize+1)); err == nil || !strings.Contains(err.Error(), "2 MiB") {
		t.Errorf("past the size limit: got %v", err)
	}
}

func literals(file *File) (values []string, last syntax.Pos) {
	syntax.Walk(file.File, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Lit:
			values, last = append(values, node.Value), node.Pos()
		case *syntax.SglQuoted:
			values, last = append(values, node.Value), node.Pos()
		}
		return true
	})
	return values, last
}

func TestEncodingsHideNothing(t *testing.T) {
	for _, c := range []struct {
		name, code   string
		want         []string
		line, column int
	}{
		{"BOM", "\ufeffrm x", []string{"rm", "x"}, 1, 4},
		{"CRLF", "a\r\nrm \\\r\n x\r\n", []string{"a", "rm", "x"}, 3, 2},
		{"CR", "#!/bin/sh\rrm x\r", []string{"rm", "x"}, 2, 4},
		{"Latin-1", "# \xe8\nrm \xe9\x1a\xea '\xeb' x", []string{"rm", "\xe9\x1a\xea", "\xeb", "x"}, 2, 12},
		{"UTF-16", "\xff\xfer\x00m\x00 \x00x\x00", []string{"rm", "x"}, 1, 4},
		{"UTF-16 and a stray byte", "\xfe\xff\x00r\x00m\x00 \x00x\n", []string{"rm", "x"}, 1, 4},
		{"BOM and Latin-1", "\ufeffrm \xe9 x", []string{"rm", "\xe9", "x"}, 1, 6},
		{"long line", strings.Repeat(" ", 70000) + "x", []string{"x"}, 1, 70001},
		{"long file", strings.Repeat("\n", 300000) + "x", []string{"x"}, 300001, 1},
	} {
		file, err := Parse([]byte(c.code))
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		got, last := literals(file)
		line, column := file.Locate(int(last.Offset()))
		if !slices.Equal(got, c.want) || line != c.line || column != c.column || !strings.HasSuffix(file.Line(line), "x") {
			t.Errorf("%s: got %q ending at %d:%d", c.name, got, line, column)
		}
	}
}

func TestLineKeepsCarriageReturns(t *testing.T) {
	file, err := ParseLine("rm a\rb\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := literals(file); !slices.Equal(got, []string{"rm", "a\rb\r"}) {
		t.Errorf("got %q", got)
	}
}

func TestPOSIXFallbackAndErrors(t *testing.T) {
	if file, err := Parse([]byte("((cd a; ls) | wc)")); err != nil {
		t.Errorf("nested subshells: %v", err)
	} else if got, _ := literals(file); !slices.Equal(got, []string{"cd", "a", "ls", "wc"}) {
		t.Errorf("nested subshells: got %q", got)
	}
	if _, err := Parse([]byte("a=(1)\n  echo 'x")); err == nil || !strings.HasPrefix(err.Error(), "2:8: ") {
		t.Errorf("got %v, want bash's error at 2:8", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("rm -rf \"${a:-$(b `c`)}\"/\xe9* <<E\n$x\nE\n")
	f.Fuzz(func(t *testing.T, code string) {
		file, err := Parse([]byte(code))
		if e := new(Error); err != nil && (!errors.As(err, &e) || e.Line < 1 || e.Column < 1) {
			t.Fatalf("error without a position: %v", err)
		}
		if err == nil {
			for _, stmt := range file.Stmts {
				file.Text(stmt)
			}
		}
	})
}

package reconcile

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rmguard/rmguard/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// compareCopies gives the path "f" one content in each tree. "-" is no file, "/" a
// folder, "=" a hard link to the first copy, and a leading "@" or "+" a link or a later time.
func compareCopies(t *testing.T, preferNewer bool, contents ...string) *Path {
	dir := t.TempDir()
	var trees []string
	for i, content := range contents {
		trees = append(trees, fmt.Sprint(dir, "/", i))
		testenv.Must(t, os.Mkdir(trees[i], 0o755))
		path, at := trees[i]+"/f", time.Unix(1e9, 0)
		if rest, later := strings.CutPrefix(content, "+"); later {
			content, at = rest, at.Add(time.Hour)
		}
		switch target, link := strings.CutPrefix(content, "@"); {
		case content == "-":
		case content == "/":
			testenv.Must(t, os.Mkdir(path, 0o755))
		case content == "=":
			testenv.Must(t, os.Link(trees[0]+"/f", path))
		case link:
			testenv.Must(t, os.Symlink(target, path))
		default:
			testenv.Must(t, os.WriteFile(path, []byte(content), 0o644))
			testenv.Must(t, os.Chtimes(path, at, at))
		}
	}
	r, err := Run(context.Background(), trees, Options{PreferNewer: preferNewer, Progress: new(Progress)})
	testenv.Must(t, err)
	return r.Paths[0]
}

func TestSettle(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	big := strings.Repeat("0123456789abcdef", 3*chunk/16)
	holed := big[:chunk+4096] + zeros(4096) + big[chunk+8192:]
	for name, c := range map[string]struct {
		copies []string
		newer  bool
		want   string // class, chosen tree, flaws
	}{
		"all agree":                 {[]string{"a", "a", "+a"}, false, "agree 1"},
		"all empty":                 {[]string{"", "", ""}, false, "agree 1"},
		"all zeroed":                {[]string{zeros(9), zeros(9)}, false, "agree 1 zeroed zeroed"},
		"only in one":               {[]string{"-", "a", "-"}, false, "some 2"},
		"only copy is empty":        {[]string{"-", ""}, false, "some 2 empty"},
		"majority":                  {[]string{"b", "a", "a"}, false, "majority 2"},
		"majority against newer":    {[]string{"a", "a", "+b"}, false, "majority 1 outvoted"},
		"one against one":           {[]string{"a", "-", "+b"}, false, "conflict 0"},
		"two against two":           {[]string{"a", "a", "b", "b"}, false, "conflict 0"},
		"plurality":                 {[]string{"a", "a", "b", "c"}, false, "conflict 0"},
		"hard links are one vote":   {[]string{"a", "=", "b"}, false, "conflict 0"},
		"truncated":                 {[]string{"+who", "whole"}, false, "intact 2 truncated"},
		"truncated at a chunk":      {[]string{big[:chunk], big}, false, "intact 2 truncated"},
		"truncated minority":        {[]string{"who", "whole", "whole"}, false, "majority 2 truncated"},
		"truncated twice":           {[]string{"who", "who", "whole"}, false, "conflict 0 truncated truncated"},
		"truncated unequally":       {[]string{"wh", "who", "whole"}, false, "intact 3 truncated truncated"},
		"truncated beside a rival":  {[]string{"who", "whole", "other"}, false, "conflict 0 truncated"},
		"last line removed later":   {[]string{"a\nb\n", "+a\n"}, false, "conflict 0 truncated"},
		"line added later":          {[]string{"+a\nb\n", "a\n"}, false, "intact 1 truncated"},
		"empty twice":               {[]string{"", "+", "whole"}, false, "intact 3 empty empty"},
		"zeroed twice":              {[]string{zeros(5), zeros(5), "whole"}, false, "intact 3 zeroed zeroed"},
		"zeroed and longer":         {[]string{zeros(50), "whole"}, false, "intact 2 zeroed"},
		"hole":                      {[]string{holed, big}, false, "intact 2 partly zeroed"},
		"hole twice":                {[]string{holed, holed, big}, false, "conflict 0 partly zeroed partly zeroed"},
		"zeroed tail":               {[]string{big[:1001] + zeros(len(big)-1001), big}, false, "intact 2 partly zeroed"},
		"zeros inside a sector":     {[]string{big[:1001] + zeros(30) + big[1031:], big}, false, "conflict 0"},
		"last byte set to zero":     {[]string{"flag\x00", "flag\x01"}, false, "conflict 0"},
		"padding is no more data":   {[]string{"a", "a", "a" + zeros(511)}, false, "majority 1"},
		"link and file alike":       {[]string{"@x", "x"}, false, "conflict 0"},
		"link is no truncated link": {[]string{"@x", "@xy"}, false, "conflict 0"},
		"file or folder":            {[]string{"a", "a", "/"}, false, "conflict 0"},
		"folder by majority":        {[]string{"a", "/", "/"}, false, "majority 2"},
		"folder over an empty file": {[]string{"", "/"}, false, "intact 2 empty"},
		"newer, on request":         {[]string{"a", "a", "+b"}, true, "newest 3"},
		"newer but damaged":         {[]string{"whole", "+who", "+"}, true, "intact 1 truncated empty"},
		"a late copy is not newer":  {[]string{"a", "+a", "b"}, true, "majority 1"},
		"equally new":               {[]string{"a", "+b", "+c"}, true, "conflict 0"},
	} {
		p := compareCopies(t, c.newer, c.copies...)
		got := fmt.Sprint(p.Class, " ", p.From)
		for _, c := range p.Copies {
			got = strings.TrimSpace(got + " " + string(c.Flaw))
		}
		if p.NewerOutvoted {
			got += " outvoted"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCopyOnAFailingDiskHasNoSay(t *testing.T) {
	for unknown, want := range map[bool]Class{false: Intact, true: Conflict} {
		p := &Path{Copies: []*Copy{{Tree: 1, Flaw: Unreadable, maybeSound: unknown}, {Tree: 2, Type: File, Size: 1, SHA256: "a"}}}
		if p.settle(2, false, nil); p.Class != want {
			t.Errorf("got %s, want %s", p.Class, want)
		}
	}
}

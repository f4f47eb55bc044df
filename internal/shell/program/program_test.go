package program

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseSortsOptionsFromOperands(t *testing.T) {
	for line, want := range map[string]string{
		"shred -un 3 a --size=1 - -- -z": "-u -n=3 --size=1 [2 4 6]",
		"shred -n3u --iter 3 a -s":       "-n=3u --iterations=3 -s [3]",
		"rsync --backup a --partial b":   "--backup --partial [1 3]",
		"mktemp --tmpdir a --tmpdir=b":   "--tmpdir --tmpdir=b [1]",
		"unlisted -aab c --d e":          "-a -b --d [1 3]",
	} {
		words := strings.Fields(line)
		args, got := Parse(words[0], words[1:]), ""
		for _, o := range args.Options {
			got += o.Name
			if o.HasValue {
				got += "=" + o.Value
			}
			got += " "
		}
		if got += fmt.Sprint(args.Operands); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestWhatProgramsDestroy(t *testing.T) {
	rsync := func(line string) string { return fmt.Sprint(ParseRsync(strings.Fields(line))) }
	git := func(line string) string { return fmt.Sprint(ParseGit(strings.Fields(line))) }
	find := func(line string) string {
		from, to, expr := ParseFind(strings.Fields(line))
		action := expr.First((*FindNode).IsAction)
		return fmt.Sprint(from, to, action.Index, action.NumArgs)
	}
	for i, c := range [][2]string{
		{rsync("-a --delete-after -e ssh a b c"), "{[4 5] 6 true false} true"},
		{rsync("--exclude --delete --remove-source-files a b"), "{[3] 4 false true} true"},
		{rsync("-an --delete a b"), "{[] 0 false false} false"},
		{git("-C a -c k=v clean -fe *.ini b"), "{[1] 4 true [7]}"},
		{git("clean -fn"), "{[] 0 false []}"},
		{git("-C a"), "{[1] 2 false []}"},
		{find("-L a b -name -delete -exec p + {} + -print"), "1 3 5 3"},
		{find("! ( -empty ) -fprintf f"), "0 0 4 1"},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %s, want %s", i, c[0], c[1])
		}
	}
}

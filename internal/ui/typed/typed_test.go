package typed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/parse/argv"
)

func tree(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	for _, name := range []string{"a.o", "b.o", "chars/hero", "chars/pet", "odd/-rf", "odd/l\xe9", ".hidden"} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		testenv.Must(t, os.WriteFile(dir+"/"+name, nil, 0o644))
	}
	return dir
}

func TestExplainLine(t *testing.T) {
	dir := tree(t)
	for _, c := range []struct{ line, in, args, empty, want string }{
		{line: "rm -r -f *", args: "rm -r -f a.o b.o chars odd", want: "rm -r -f *    in D, where * matched all 4 entries"},
		{line: "rm -r *", args: "rm -i -v -r odd chars b.o a.o", want: "rm -r *    in D, where * matched all 4 entries"},
		{line: "rm *", args: "rm -i a.o b.o chars odd", want: "rm *    in D, where * matched all 4 entries"},
		{line: `cd x && nice \rm *.o a.o; ls`, args: "rm a.o b.o a.o", want: `nice \rm *.o a.o    in D, where *.o matched 2 entries`},
		{line: "rm *.c {a,b}*", args: "rm *.c a.o b.o", want: "rm *.c {a,b}*    in D, where *.c matched nothing and a* matched a.o and b* matched b.o"},
		{line: "rm a.o; rm 'b.o'", args: "rm b.o", want: "rm 'b.o'    in D"},
		{line: "mv * chars", args: "mv a.o b.o chars odd chars", want: "mv * chars    in D, where * matched all 4 entries"},
		{line: "rm **/h*", args: "rm chars/hero", want: "rm **/h*    in D, where **/h* matched chars/hero"},
		{line: "rm *", in: "/odd", args: "rm -rf l\xe9", want: "rm *    in D/odd, where * matched all 2 entries|the file -rf was read as an option"},
		{line: "rm $(ls)", args: "rm a.o b.o", want: "rm $(ls)    in D"},

		{line: "rm -r chars/ *", args: "rm -r chars/ a.o b.o chars odd",
			want: "rm -r chars/ *    in D, where * matched all 4 entries|a stray space before *? Perhaps you meant chars/*"},
		{line: "rm * .o", args: "rm a.o b.o chars odd .o",
			want: "rm * .o    in D, where * matched all 4 entries|a stray space after *? Perhaps you meant *.o"},
		{line: "rm -r chars *.o", args: "rm -r chars a.o b.o", want: "rm -r chars *.o    in D, where *.o matched 2 entries"},

		{line: "rm chars/$SHOT/*", args: "rm chars//hero chars//pet",
			want: "rm chars/$SHOT/*    in D, where chars/$SHOT/* matched all 2 entries|$SHOT was empty, so chars/$SHOT/* became chars//*"},
		{line: "rm chars/$SHOT/*", args: "rm chars/hero chars/pet",
			want: "rm chars/$SHOT/*    in D, where chars/$SHOT/* matched all 2 entries|$SHOT was empty, so chars/$SHOT/* became chars//*"},
		{line: `rm -r "$SHOW/$SHOT"`, args: "rm -r chars/", empty: "SHOT", want: `rm -r "$SHOW/$SHOT"    in D|$SHOT was empty, so "$SHOW/$SHOT" became chars/`},
		{line: "rm $A/$B*", args: "rm chars/hero chars/pet", empty: "B",
			want: "rm $A/$B*    in D, where $A/$B* matched all 2 entries|$B was empty, so $A/$B* became chars/*"},
		{line: "rm $OPT a.o", args: "rm a.o", empty: "OPT", want: "rm $OPT a.o    in D|$OPT was empty"},
		// A variable that may have had a value is not accused.
		{line: `rm -r "$SHOW/$SHOT"`, args: "rm -r ./chars/", want: `rm -r "$SHOW/$SHOT"    in D`},
		{line: "rm $dir/*", args: "rm chars/hero chars/pet", empty: "dir", want: "rm $dir/*    in D, where $dir/* matched all 2 entries"},
		{line: "rm $A $B", args: "rm a.o", want: "rm $A $B    in D"},

		// Stale, foreign or broken lines.
		{line: "rm a.o", args: "rm b.o"},
		{line: "rm -r *.o", args: "rm -r a.o chars"},
		{line: "rm -f *", args: "rm -r a.o"},
		{line: "rm a.o b.o", args: "mv a.o b.o"},
		{line: "rm 'a.o", args: "rm a.o"},
		{line: "rm {1..9999999}", args: "rm 1"},
		{line: "", args: "rm a.o"},
	} {
		words := strings.Fields(c.args)
		got := ExplainLine(c.line, dir+c.in, argv.Parse(words[0], words[1:], nil), c.empty)
		if got := strings.ReplaceAll(strings.Join(got, "|"), dir, "D"); got != c.want {
			t.Errorf("%s as %s\n got %s\nwant %s", c.line, c.args, got, c.want)
		}
	}
}

func TestOnlyTheParentShellIsBelieved(t *testing.T) {
	t.Chdir(tree(t))
	cmd := argv.Parse("rm", []string{"chars/"}, nil)
	for pid, lines := range map[int]int{os.Getppid(): 2, os.Getpid(): 0} {
		t.Setenv(Variable, fmt.Sprintf("%d X,B, rm $A/$B", pid))
		if got := Explain(cmd); len(got) != lines {
			t.Errorf("from process %d: got %q, want %d lines", pid, got, lines)
		}
	}
}

func FuzzExplainLine(f *testing.F) {
	dir := tree(f)
	f.Add(`rm -r $A/"$B"* {a,b}.o ~ $(c)`, "-r x/hero a.o b.o / d")
	f.Add("rm chars/ *", "chars/ a.o b.o chars odd")
	f.Fuzz(func(t *testing.T, line, args string) {
		if got := explain(line, dir, argv.Parse("rm", strings.Split(args, " "), nil), []string{"B"}); len(got) > 1+maxRemarks {
			t.Errorf("too long for the preview: %q", got)
		}
	})
}

package parse_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rmguard/rmguard/internal/dev/testenv"
	"github.com/rmguard/rmguard/parse"
)

// printer defines p as a function, for scripts that call it too often to start a program.
const printer = `p() { printf '%s\0' "$PWD" "$@" END; }` + "\n"

// A world is a small tree, and a program p that only prints its folder and arguments.
type world struct {
	dir string
	env []string
}

func newWorld(t testing.TB) world {
	base, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	w := world{dir: base + "/tree"}
	for _, name := range []string{
		"a.txt", "b.txt", "c d.txt", ".hidden", "-rf", "Z", "é.txt", "l\xe9", "new\nline", "[x]", "st*r", `b\s`,
		"sub/one", "sub/.two", "sub/deep/three", "sub-2/one", "home/note",
	} {
		testenv.Must(t, os.MkdirAll(filepath.Dir(w.dir+"/"+name), 0o755))
		testenv.Must(t, os.WriteFile(w.dir+"/"+name, nil, 0o644))
	}
	testenv.Must(t, os.Symlink("sub/deep", w.dir+"/link"))
	testenv.Must(t, os.Symlink("nowhere", w.dir+"/dangling"))
	testenv.Must(t, os.WriteFile(base+"/p", []byte("#!/bin/sh\ncd -P .; printf '%s\\0' \"$PWD\" \"$@\" END\n"), 0o755))
	w.env = []string{"PATH=" + base + ":/usr/bin:/bin", "HOME=" + w.dir + "/home", "LC_ALL=C.UTF-8", "A=a b", "E=", "G=*.txt", "F=sub/one.tar.gz", "S= x "}
	return w
}

func (w world) bash(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "--norc", "-c", script)
	cmd.Dir, cmd.Env = w.dir, w.env
	out, _ := cmd.Output() // Lines may end in failure.
	return string(out)
}

// predict returns what bash should print, or why that is not known.
func (w world) predict(t *testing.T, line string) (out, unknown string) {
	t.Helper()
	commands, err := parse.Line(line, w.dir, w.env)
	if err != nil {
		return "", err.Error()
	}
	for _, c := range commands {
		if c.Unknown != "" {
			return "", c.Unknown
		}
		if len(c.Args) > 0 && c.Args[0] == "p" {
			out += strings.Join(slices.Concat([]string{c.Dir}, c.Args[1:], []string{"END\x00"}), "\x00")
		}
	}
	return out, ""
}

func TestLinesRunAsInBash(t *testing.T) {
	testenv.Need(t, "bash")
	w := newWorld(t)
	for _, line := range []string{
		`p * .h* */ */* */one s*/*/ ./*.txt link/../* nope* sub//* */nope d*`,
		`p ?.txt l? [a-b].txt [!a].txt sub/[[:lower:]]ne \[x] '[x]'* st\*r "st*"* [ a[ b\\*`,
		`LC_ALL=C; p ??.txt`, "p l\xe9* a\rb",
		`p $A "$A" $E "$E" $U "" x$S"y" $G "$G" $E/$U '$A' \$A "\$A \a \\" $'a\tb\x41\101\'\0c'`,
		`p ${U:-d} ${E-d} ${E:-a b} "${A:+s t}" ${U:+s} "${U+s}" ${N:=n} $N ${U:-*.txt} ${U:-"a b"} ${U:-~/x}`,
		`p ${F%.*} ${F%%.*} ${F#*/} ${F##*.} ${#F} ${F/one/two} ${F//./_} "${F%"*"}" $((1+2*3))`,
		`p {a,b}.txt {1..3} {08..10} {5..1..2} {a..c} {a,b{1,2}}x {a} {} a{,.bak} {,} {a,"b c"}* $F{,.bak} {~,x}/y`,
		`p ~ ~/x "~" \~ a~ ~+ ~"x" ~no-such-user a=~/b:~/c; X=~/a:~/b; p $X`,
		`X=1; X+=2; Y=$X p $X $Y; p $Y; export X=3 Y=$X; p $X $Y; unset X; p "$X"`,
		`a=(x "y z" *.txt); a+=(w); p "${a[@]}" ${a[*]} "${a[*]}" ${a[1]} $a ${#a[@]}; b=(); p "${b[@]}"`,
		`set -- a "b c"; p "$@" "x$@y" $* $# $2 $3; for i; do p "$i"; done; set --; p "$@"`,
		"IFS=$'\\n'; p $A; IFS=; p $A",
		`cd sub; p *; cd deep && p *; cd ../..; p; cd; p *; cd - >/dev/null; p`,
		`cd link; p $PWD; cd ..; p; cd -P link; cd ..; p; cd ../link/../one; p; cd ../link/../deep; p $PWD`,
		`cd nope; p 1; cd nope && p 2; cd a.txt || p 3; cd sub sub; p 4; cd $U; p 5; cd "$E"; p 6; cd nope/..; p`,
		`(cd sub; X=1; p); p $X; { cd sub; }; p; cd .. | true; p`,
		`pushd sub >/dev/null; p; popd >/dev/null; p; CDPATH=sub; cd deep >/dev/null; p`,
		`for f in *.txt sub; do [ -f "$f" ] || continue; p "${f%.txt}"; [ "$f" = b.txt ] && break; done; p $f`,
		`if [ -n "$U" ]; then p 1; elif [[ -d sub && $F == sub/* ]]; then p 2; else p 3; fi; [ ! -L link ] || p 4; ! true || p 5`,
		`case $F in *.zip|a) p 1;; *.gz) p 2;; *) p 3;; esac`,
		`p 1; exit; p 2`, `p 1; p ${E:?}; p 2`, `set -u; p 1; p $U; p 2`, `set -e; cd nope || p 1; cd nope; p 2`,
		`set -f; p *; set +f; shopt -s dotglob nullglob; p sub/* nope*`,
		`env -u A X=1 nice -n 1 timeout 9 command-not-reached; nohup p 1; command cd sub; p; env cd ..; p`,
		`X=1; export Y=2; Z=3 bash -ec 'cd sub; p $X $Y $Z "$@" *' name a 'b c'; p; sh -c "p \$A *.txt"`,
		`time p 1 2>&1 </dev/null # p 2`,
	} {
		got, unknown := w.predict(t, line)
		if want := w.bash(t, line); got != want || unknown != "" {
			t.Errorf("%s\n got %q %s\nwant %q", line, strings.ReplaceAll(got, w.dir, ""), unknown, strings.ReplaceAll(want, w.dir, ""))
		}
	}
}

func TestGeneratedWordsExpandAsInBash(t *testing.T) {
	testenv.Need(t, "bash")
	w := newWorld(t)
	pieces := strings.Fields(`* * ? / / a b sub link .txt . [a-c] [!a] [ ] { } , {a,b} {1..2} {,s} $A "$A" ${E} "$E" ${G} ${S} "*" '' \* \\ ~ = : -
		${U:-*} "${U:-$A}" ${A:+"$S"} ${F%.*} "$@" $'\n' é`)
	random := rand.New(rand.NewPCG(1, 2))
	var lines, predictions []string
	const tries = 3000
	for range tries {
		// Starting inside the tree keeps the globs off the machine's own folders.
		line := "p " + []string{"./", "s", "*", "{a,b}", "~", "$A", "a=", `"$S"`}[random.IntN(8)]
		for range random.IntN(5) {
			line += pieces[random.IntN(len(pieces))]
		}
		if out, unknown := w.predict(t, line); unknown == "" && !strings.Contains(strings.ReplaceAll(out, w.dir, ""), "\x00/") {
			lines, predictions = append(lines, line), append(predictions, out)
		}
	}
	if len(lines) < tries*3/4 {
		t.Errorf("only %d of %d lines were followed", len(lines), tries)
	}
	outputs := strings.SplitAfter(w.bash(t, printer+strings.Join(lines, "\n")), "END\x00")
	if len(outputs) != len(lines)+1 {
		t.Fatalf("bash ran %d of %d lines", len(outputs)-1, len(lines))
	}
	for i, line := range lines {
		if predictions[i] != outputs[i] {
			t.Error(strings.ReplaceAll(fmt.Sprintf("%s\n got %q\nwant %q", line, predictions[i], outputs[i]), w.dir, "."))
		}
	}
}

func TestConditionsGroupAsInBash(t *testing.T) {
	testenv.Need(t, "bash")
	w := newWorld(t)
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var condition func(depth int) string
	condition = func(depth int) string {
		term := pick("-d sub", "-d nope", "$E", "$A", "$F == sub/*", "a != a")
		if depth < 2 && random.IntN(5) == 0 {
			term = "( " + condition(depth+1) + " )"
		}
		if term = pick("", "", "! ") + term; random.IntN(3) == 0 {
			return term
		}
		return term + pick(" && ", " || ") + condition(depth)
	}
	lines := make([]string, 500)
	for i := range lines {
		lines[i] = "if [[ " + condition(0) + " ]]; then p yes; else p no; fi"
	}
	outputs := strings.SplitAfter(w.bash(t, printer+strings.Join(lines, "\n")), "END\x00")
	if len(outputs) != len(lines)+1 {
		t.Fatalf("bash ran %d of %d lines", len(outputs)-1, len(lines))
	}
	for i, line := range lines {
		if got, unknown := w.predict(t, line); got != outputs[i] {
			t.Errorf("%s\n got %q %s\nwant %q", line, got, unknown, outputs[i])
		}
	}
}

package prompt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/rmguard/rmguard/internal/text/fit"
)

func frame(s *screen) string {
	content, _ := s.layout()
	return content
}

func show() Preview {
	var shots []Row
	for i := range 30 {
		shots = append(shots, Row{Name: fmt.Sprintf("sh%02d/", i), Files: 10, Bytes: 1e6})
	}
	return Preview{
		Headline: "rm would remove everything in /show/ts2",
		Rules:    []Rule{{"/etc/rmguard/policy.yaml:3", "Live shows. Ask pipeline support\nbefore clearing anything.\n"}},
		Facts: []Fact{
			{"You typed", "rm -r -f *", Normal},
			{"At stake", "104,212 files, 9.8 GB: 100% of this tree", Strong},
			{"Whose", "41 people; 2% is yours", Normal},
			{"Undo", "CANNOT BE UNDONE", Danger},
		},
		Rows: []Row{
			{Name: "chars/", Files: 61020, Bytes: 5.1e9},
			{Name: "shots/", Files: 40113, Bytes: 3.2e9, Note: "beauty.1001-1240.exr ...", Open: func() []Row { return shots }},
			{Name: "絵コンテ.pdf", Files: 1, Bytes: 1200},
		},
		Word: "ts2",
	}
}

func TestFrameAt80By24(t *testing.T) {
	const want = `
 rm would remove everything in /show/ts2
 Live shows. Ask pipeline support before clearing anything.
 protected by /etc/rmguard/policy.yaml:3
 
 You typed  rm -r -f *
 At stake   104,212 files, 9.8 GB: 100% of this tree
 Whose      41 people; 2% is yours
 Undo       CANNOT BE UNDONE
 
 > chars/        #########.....   5.1 GB  61,020 files
   shots/        #####.........   3.2 GB  40,113 files  beauty.1001-1240.exr
   絵コンテ.pdf  #.............   1.2 kB       1 file
 
 y continue    arrows browse    n, Enter or Esc cancel
 `
	p := show()
	p.Rows[1].Note = "beauty.1001-1240.exr"
	if got := frame(&screen{preview: p, width: 80, height: 24}); got != want[1:] {
		t.Errorf("got\n%s\nwant%s", got, want)
	}
}

func TestAShortWindowKeepsWhatMatters(t *testing.T) {
	got := frame(&screen{preview: show(), width: 50, height: 5})
	for _, want := range []string{"everything in /show/ts2", "104,212 files", "CANNOT BE UNDONE", "y continue"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestBrowsing(t *testing.T) {
	s := &screen{preview: show(), width: 80, height: 24}
	for _, c := range []struct {
		keys []key
		want []string
	}{
		{[]key{keyLeft, keyUp, keyRight}, []string{"> chars/"}},
		{[]key{keyDown, keyRight}, []string{"< shots/", "> sh00/", "more below"}},
		{[]key{keyEnd}, []string{"> sh29/", "more above"}},
		{[]key{keyPageUp, keyUp}, []string{"> sh20/"}},
		{[]key{keyLeft}, []string{"> shots/"}},
	} {
		for _, k := range c.keys {
			s.browser.press(k, s.preview.Rows, 8)
		}
		for _, want := range c.want {
			if got := frame(s); !strings.Contains(got, want) {
				t.Fatalf("after %v, no %q in\n%s", c.keys, want, got)
			}
		}
	}
	slices.Reverse(s.preview.Rows[:2])
	if got := frame(s); !strings.Contains(got, "> shots/") {
		t.Errorf("the selection did not follow its row:\n%s", got)
	}
}

func TestAnyTextFitsAnyWindowAndStaysText(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"a", " ", "/show/ts2", "\x1b[2J", "\x1b]0;x\a", "\n", "\r", "\t", "\xff", "\u009b", "\u202e",
		"絵", "e\u0301", "\u0301", "🎬", "❤️", "🇳🇿", strings.Repeat("長", 60), strings.Repeat("w", 90),
	})
	hostile := rapid.Map(rapid.SliceOfN(piece, 0, 12), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		str := func() string { return hostile.Draw(t, "text") }
		p := Preview{Headline: str(), Word: str()}
		for range rapid.IntRange(0, 8).Draw(t, "lines") {
			p.Rules = append(p.Rules, Rule{str(), str()})
			p.Facts = append(p.Facts, Fact{str(), str(), Tone(rapid.IntRange(-1, 5).Draw(t, "tone"))})
			p.Rows = append(p.Rows, Row{Name: str(), Note: str(), Files: rapid.Int64().Draw(t, "files"), Bytes: rapid.Int64().Draw(t, "bytes")})
		}
		s := &screen{preview: p, width: rapid.IntRange(1, 200).Draw(t, "width"), height: rapid.IntRange(1, 50).Draw(t, "height")}
		s.dialogue = dialogue{step: step(rapid.IntRange(0, 1).Draw(t, "step")), typed: []rune(str())}
		bare := frame(s)
		var plain strings.Builder
		if err := Print(&plain, p); err != nil {
			t.Fatal(err)
		}
		out := bare + plain.String()
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Fatalf("unescaped: %q", out)
		}
		s.theme = theme{emphasis: true, colour: true, blocks: true}
		lines := strings.Split(ansi.Strip(frame(s)), "\n")
		if len(lines) > s.height || slices.ContainsFunc(lines, func(l string) bool { return fit.Width(l) > s.width }) {
			t.Fatalf("does not fit: %q", lines)
		}
	})
}

func TestSequencesAreKeys(t *testing.T) {
	for input, want := range map[string][]key{
		"\x1b[A\x1bOB":  {keyUp, keyDown},
		"\x1b[I\x1b[O":  nil, // focus reports
		"\x1b]11;y\a":   nil, // a late reply to another program's query
		"\x1b\x1b":      {keyCancel, keyCancel},
		"é\r\n\x7f\x01": {'é', keyEnter, keyBackspace},
	} {
		if got := decode([]byte(input)); !slices.Equal(got, want) {
			t.Errorf("decode(%q) = %v, want %v", input, got, want)
		}
	}
	for input, want := range map[string]bool{"\x1b": true, "\x1b[": true, "\x1bO": true, "\xc3": true, "y": true, "\x1b[A": false, "t": false} {
		if mayContinue([]byte(input)) != want {
			t.Errorf("mayContinue(%q) is not %v", input, want)
		}
	}
}

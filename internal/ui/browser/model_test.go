package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/text/fit"
)

// removed returns the items of one operation in /show. A name that ends in a slash is a folder.
func removed(job string, minute int, names ...string) (items []*node) {
	op := &trash.Operation{Header: trash.Header{ID: fmt.Sprint(minute), Job: job, Time: time.Unix(int64(minute)*60, 0)}}
	for _, name := range names {
		e := trash.Entry{Op: op, Item: &trash.Item{}, Path: "/show/" + strings.TrimSuffix(name, "/"), Mode: unix.S_IFREG, Files: 1}
		if strings.HasSuffix(name, "/") {
			e.Mode, e.Files = unix.S_IFDIR, 0
		}
		items = append(items, &node{Entry: e})
	}
	return items
}

// loadingModel returns a model that is given its items by the test, and whose commands are never run.
func loadingModel(items ...[]*node) *model {
	m := newModel(context.Background(), Options{
		Dir: "/show", Source: func(context.Context, func(trash.Entry), func([]string)) {},
		Owner: func(*trash.Operation) string { return "anna" },
	}, themeFor(func(string) string { return "" }))
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	m.Update(foundMsg{items: slices.Concat(items...)})
	return m
}

var restoreKey = tea.KeyPressMsg{Code: 'r', Mod: tea.ModCtrl}

func chosen(m *model) string {
	var words []string
	for _, e := range m.chosen {
		words = append(words, relative(e.Path, m.Dir)+"@"+e.Op.ID)
	}
	return strings.Join(words, " ")
}

func TestRows(t *testing.T) {
	for _, c := range []struct {
		name     string
		grouping grouping
		items    [][]*node
		want     string
	}{
		{"a loop is one job", byJob, [][]*node{removed("j", 2, "b"), removed("j", 1, "a")}, "a, b"},
		{"no job is no shared job", byJob, [][]*node{removed("", 1, "a"), removed("", 2, "b")}, "b|a"},
		{"frames fold across a job", byJob, [][]*node{removed("j", 2, "f.0009.exr"), removed("j", 1, "f.0010.exr")}, "f.[0009-0010].exr"},
		{"but not across jobs", byFolder, [][]*node{removed("j", 2, "f.1.exr"), removed("k", 1, "f.2.exr")}, "f.1.exr|f.2.exr"},
		{"nor across folders", byJob, [][]*node{removed("j", 1, "a/f.1.exr", "b/f.2.exr")}, "a/f.1.exr, b/f.2.exr"},
		{"folders and versions do not fold", byFolder, [][]*node{removed("j", 1, "d.1/", "d.2/", "r_v001.ma", "r_v002.ma")}, "d.1/|d.2/|r_v001.ma|r_v002.ma"},
		{"a long job is summed up", byJob, [][]*node{removed("j", 1, "aaaaaaaa", "bbbbbbbb", "cccccccc", "dddddddd")}, "aaaaaaaa, bbbbbbbb and 2 more"},
		{"a folder both emptied and removed", byFolder, [][]*node{removed("j", 2, "a/"), removed("k", 1, "a/b/c")}, "a/ (1 removed inside)|a/"},
	} {
		m := loadingModel(c.items...)
		var got []string
		for _, r := range m.page().buildRows(&m.catalog, c.grouping) {
			got = append(got, label(r, m.Dir, 30))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFilter(t *testing.T) {
	items := removed("j", 1, "props/", "My Scene.MA", "Été.txt")
	items[0].children = removed("j", 1, "props/lamp.ma", "props/lamp.png")
	for typed, want := range map[string]string{
		"props": "props", "lamp": "lamp.ma lamp.png", "*.ma": "lamp.ma My Scene.MA", "myscene": "My Scene.MA", "été": "Été.txt",
		"props/": "props", "ps/*png": "lamp.png", "png*lamp": "", "show": "", "show/": "", "[": "",
	} {
		var got []string
		for _, n := range newFilter(typed).search(nil, items, "/show") {
			got = append(got, n.name())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q finds %q, want %q", typed, got, want)
		}
	}
}

func TestShortenPath(t *testing.T) {
	for cells, want := range map[int]string{23: "renders/sh010/beauty.ma", 22: ".../sh010/beauty.ma", 13: ".../beauty.ma", 12: "beauty.ma", 8: "b...y.ma"} {
		if got := shortenPath("renders/sh010/beauty.ma", cells); got != want {
			t.Errorf("in %d cells: got %q, want %q", cells, got, want)
		}
	}
}

func TestExcerpt(t *testing.T) {
	for content, want := range map[string]string{
		"": "The file is empty.", "a\x00b": "Not a text file.", "one\r\ntwo": "one|two", "a\tbcde\tf": "a   bcde    f",
		"\xff\xfeh\x00i\x00": "hi", "caf\xe9\rx": `caf\xe9\rx`,
	} {
		if x := excerptOf([]byte(content)); x.remark+strings.Join(x.lines, "|") != want {
			t.Errorf("%q is shown as %+v, want %q", content, x, want)
		}
	}
}

func TestARowRestoresTheNewestVersionOfEachPath(t *testing.T) {
	m := loadingModel(removed("j", 1, "a", "b"), removed("j", 2, "b"))
	m.Update(foundMsg{last: true})
	m.Update(restoreKey)
	if got := chosen(m); got != "b@2 a@1" {
		t.Errorf("chose %q", got)
	}
}

func TestAJobIsRestoredWholeWhileItIsLoading(t *testing.T) {
	m := loadingModel(removed("j", 3, "c"), removed("j", 2, "b"))
	m.Update(restoreKey)
	m.Update(foundMsg{items: removed("j", 1, "a"), last: true})
	if got := chosen(m); got != "c@3 b@2 a@1" {
		t.Errorf("chose %q", got)
	}
}

func TestTheCursorKeepsItsRowAsMoreArrives(t *testing.T) {
	m := loadingModel(removed("j", 3, "c"), removed("k", 1, "a"))
	m.Update(tea.KeyPressMsg{Code: tea.KeyDown})
	m.Update(foundMsg{items: removed("l", 2, "b")})
	m.Update(restoreKey)
	if got := chosen(m); got != "a@1" {
		t.Errorf("chose %q", got)
	}
}

func TestAnyKeysOnAnyNamesFitAnyWindow(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("a1. 日\x1b\n\u202e")), 1, 60, -1)
	var keys []tea.Msg
	for _, code := range []rune{tea.KeyUp, tea.KeyDown, tea.KeyEnd, tea.KeyEnter, tea.KeyLeft, tea.KeyTab, tea.KeySpace, tea.KeyBackspace} {
		keys = append(keys, tea.KeyPressMsg{Code: code})
	}
	keys = append(keys, tea.KeyPressMsg{Code: 'a', Text: "a"}, tea.KeyPressMsg{Code: 'a', Mod: tea.ModCtrl}, tea.PasteMsg{Content: "\x1b日"}, typedMsg{})
	rapid.Check(t, func(t *rapid.T) {
		a, b := name.Draw(t, "a"), name.Draw(t, "b")
		m := loadingModel(removed("j", 2, a+"/", b+"/x.1.exr", b+"/x.3.exr"), removed("k", 1, b+"/"+a))
		for _, msg := range rapid.SliceOfN(rapid.SampledFrom(keys), 1, 20).Draw(t, "keys") {
			m.Update(msg)
			m.Update(tea.WindowSizeMsg{Width: rapid.IntRange(1, 140).Draw(t, "width"), Height: rapid.IntRange(1, 30).Draw(t, "height")})
			content := m.View().Content
			lines := strings.Split(content, "\n")
			if len(lines) != m.height || slices.ContainsFunc(lines, func(l string) bool { return fit.Width(l) > m.width }) {
				t.Fatalf("does not fit: %q", lines)
			}
			if strings.Count(content, "\x1b") != strings.Count(content, "\x1b[") || strings.Contains(ansi.Strip(content), "\u202e") {
				t.Fatalf("not escaped: %q", lines)
			}
		}
	})
}

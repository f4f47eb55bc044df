package browser

import (
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/store/trash"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/internal/text/fit"
)

const (
	// peekLimit is how much of a file is read.
	peekLimit = 64_000
	tabStop   = 4
)

// A peek shows the start of a file.
type peek struct {
	node *node
	excerpt
	// wrapped is the excerpt's lines at the window's width, and top the first of them on the screen.
	wrapped []string
	top     int
}

// An excerpt is safe to print. It has lines, or else a remark that stands for them.
type excerpt struct {
	lines  []string
	remark string
	cut    bool
}

type peekedMsg struct {
	node *node
	excerpt
}

func readPeek(n *node) tea.Cmd {
	e := n.Entry
	return func() tea.Msg {
		x, err := readExcerpt(e)
		if err != nil {
			x.remark = "Cannot read it: " + text.Safe(text.Cause(err))
		}
		return peekedMsg{n, x}
	}
}

func readExcerpt(e trash.Entry) (excerpt, error) {
	switch e.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFLNK:
		target, err := os.Readlink(e.Location())
		return excerpt{remark: "A link to " + text.Quote(target)}, err
	default:
		return excerpt{remark: "A pipe, a socket or a device: it has no contents."}, nil
	}
	f, err := e.Open()
	if err != nil {
		return excerpt{}, err
	}
	defer f.Close()
	start, err := fsys.Fill(f, make([]byte, peekLimit+1))
	if err != nil {
		return excerpt{}, err
	}
	return excerptOf(start), nil
}

func excerptOf(start []byte) excerpt {
	content := text.Decode(start[:min(len(start), peekLimit)])
	switch {
	case content == "":
		return excerpt{remark: "The file is empty."}
	case strings.ContainsRune(content, 0):
		return excerpt{remark: "Not a text file."}
	}
	x := excerpt{cut: len(start) > peekLimit}
	for line := range strings.Lines(content) {
		x.lines = append(x.lines, safeWithTabs(strings.TrimRight(line, "\r\n")))
	}
	return x
}

func safeWithTabs(line string) string {
	var out strings.Builder
	fields := strings.Split(line, "\t")
	for i, field := range fields {
		field = text.Safe(field)
		if i < len(fields)-1 {
			field += strings.Repeat(" ", tabStop-fit.Width(field)%tabStop)
		}
		out.WriteString(field)
	}
	return out.String()
}

func (p *peek) wrap(cells int) {
	p.wrapped = nil
	for _, line := range p.lines {
		p.wrapped = append(p.wrapped, strings.Split(ansi.HardwrapWc(line, cells, true), "\n")...)
	}
}

func (p *peek) scroll(by, height int) { p.top = max(0, min(p.top+by, len(p.wrapped)-height)) }

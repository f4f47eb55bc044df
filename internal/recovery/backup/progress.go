package backup

import (
	"sync/atomic"

	"github.com/rmguard/rmguard/internal/text"
)

// Progress says how far a drill is. It may be read while the drill runs.
type Progress struct {
	step                atomic.Pointer[string]
	files, bytes, total atomic.Int64
	beats               atomic.Int64 // stands still only when nothing answers
}

func (p *Progress) begin(step string, total int) {
	p.files.Store(0)
	p.bytes.Store(0)
	p.total.Store(int64(total))
	p.step.Store(&step)
	p.beat()
}

func (p *Progress) beat() { p.beats.Add(1) }

func (p *Progress) add(files, bytes int64) {
	p.files.Add(files)
	p.bytes.Add(bytes)
	p.beat()
}

func (p *Progress) doing() string {
	if step := p.step.Load(); step != nil {
		return *step
	}
	return "starting"
}

func (p *Progress) String() string {
	switch files, total := p.files.Load(), p.total.Load(); {
	case total > 0:
		return p.doing() + ": " + text.Count(files) + " of " + text.Plural(total, "file") + ", " + text.Size(p.bytes.Load())
	case files > 0:
		return p.doing() + ": " + text.Plural(files, "file")
	}
	return p.doing()
}

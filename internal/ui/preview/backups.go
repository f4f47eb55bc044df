package preview

import (
	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/recovery/cover"
	"github.com/rmguard/rmguard/internal/text"
	"github.com/rmguard/rmguard/prompt"
)

// backups finds which of the files to be lost are in no verified backup. That is
// a second pass, so that the count never waits for a backup's record.
type backups struct {
	*later[scan.Summary]
	cover *cover.Cover // nil if there is nothing to ask
}

func (l *Live) startBackups() backups {
	var b backups
	if pol := l.options.Policy; pol != nil && len(pol.Backups()) > 0 && len(l.stakes.lost) > 0 {
		paths := make([]string, len(l.stakes.lost))
		for i, target := range l.stakes.lost {
			paths[i] = target.Path
		}
		b.cover = cover.Load(l.options.Caller, pol, paths)
	}
	b.later = after(l.counted, func() scan.Summary {
		if b.cover != nil {
			<-b.cover.Ready()
		}
		if !b.declared() {
			return scan.Summary{}
		}
		o := l.stakes.scanOptions()
		o.Covered = b.cover.Covered
		pass := scan.Start(l.ctx, l.stakes.lost, o)
		<-pass.Ended()
		return pass.Summary()
	})
	return b
}

func (b backups) declared() bool { return b.cover != nil && b.cover.Applies() }

func (b backups) addTo(f *facts, lost scan.Summary) {
	if !b.declared() || lost.Done && lost.Files == 0 {
		return
	}
	const label = "Backups"
	switch s := b.get(); {
	case !s.Done:
		f.add(label, prompt.Normal, "checking...")
	case s.Uncovered == 1:
		f.add(label, prompt.Warning, "1 file is in no verified backup")
	case s.Uncovered > 1:
		f.add(label, prompt.Warning, text.Count(s.Uncovered)+" files are in no verified backup")
	case s.Unreadable.Count > 0:
		f.add(label, prompt.Warning, "the files that could be read are in a verified backup; the rest are unknown")
	default:
		f.add(label, prompt.Normal, "every file is in a verified backup")
	}
	f.add(label, prompt.Danger, b.cover.Warnings()...)
}

// Unbacked is the Backups line as figures.
type Unbacked struct {
	Files    int64    `json:"unbacked_files"` // to be lost, and in no verified backup
	Warnings []string `json:"warnings"`
}

// Unbacked waits for the Backups line. It returns nil if no backup is declared for what would be lost.
func (l *Live) Unbacked() *Unbacked {
	b := l.startBackups()
	<-b.done
	if !b.declared() {
		return nil
	}
	return &Unbacked{b.get().Uncovered, append([]string{}, b.cover.Warnings()...)}
}

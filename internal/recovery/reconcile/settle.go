package reconcile

import (
	"slices"
	"time"
)

// version is one content of a path, and the copies that have it.
type version struct {
	copies []*Copy
	votes  int
	// time is the earliest among the copies, since copying can only make it later.
	time time.Time
	// excluded marks a version so plainly damaged that it has no vote.
	excluded bool
}

func (v *version) first() *Copy { return v.copies[0] }

// versionsOf groups the readable copies by content, and counts those that may hold anything.
func versionsOf(copies []*Copy) (versions []*version, unknown int) {
	for _, c := range copies {
		if c.Flaw == Unreadable {
			if c.maybeSound {
				unknown++
			}
			continue
		}
		i := slices.IndexFunc(versions, func(v *version) bool { return v.first().Type == c.Type && v.first().SHA256 == c.SHA256 })
		if i < 0 {
			i, versions = len(versions), append(versions, &version{time: c.Mtime})
		}
		v := versions[i]
		// Hard links, as between rsnapshot's folders, are one copy: damage to it shows in all.
		if !slices.ContainsFunc(v.copies, func(o *Copy) bool { return o.dev == c.dev && o.ino == c.ino }) {
			v.votes++
		}
		v.copies = append(v.copies, c)
		if c.Mtime.Before(v.time) {
			v.time = c.Mtime
		}
	}
	return versions, unknown
}

// markDamage finds the versions that hold only a part of another.
func markDamage(versions []*version, lossAgainst func(part, whole *Copy) loss) {
	for _, v := range versions {
		for _, other := range versions {
			part, whole := v.first(), other.first()
			switch {
			case v == other || v.excluded:
			case whole.Flaw == Empty || part.Type != File:
			case part.Flaw == Empty, part.Flaw == Zeroed && whole.Flaw != Zeroed:
				v.excluded = true
			case whole.Type == File && whole.Flaw != Zeroed && part.Size <= whole.Size:
				lost := lossAgainst(part, whole)
				if lost.flaw == "" {
					continue
				}
				for _, c := range v.copies {
					c.Flaw = lost.flaw
				}
				// It keeps its vote where the longer one may be the odd one out, or the shorter a later edit.
				v.excluded = v.votes <= other.votes && (!lost.atLineEnd || !v.time.After(other.time))
			}
		}
	}
}

// settle classifies a path whose copies are files or links, already examined.
func (p *Path) settle(trees int, preferNewer bool, lossAgainst func(part, whole *Copy) loss) {
	versions, unknown := versionsOf(p.Copies)
	markDamage(versions, lossAgainst)
	versions = slices.DeleteFunc(versions, func(v *version) bool { return v.excluded })
	if len(versions) == 0 {
		p.conflict("no copy can be read")
		return
	}
	class, candidates := Majority, versions
	if preferNewer && unknown == 0 && len(versions) > 1 {
		latest := slices.MaxFunc(versions, func(a, b *version) int { return a.time.Compare(b.time) }).time
		// Some copies keep only whole seconds.
		candidates = slices.DeleteFunc(slices.Clone(versions), func(v *version) bool { return v.time.Unix() < latest.Unix() })
		if len(candidates) == 1 {
			class = Newest
		}
	}
	votes := unknown
	for _, v := range candidates {
		votes += v.votes
	}
	best := slices.MaxFunc(candidates, func(a, b *version) int { return a.votes - b.votes })
	switch flaw := best.first().Flaw; {
	case 2*best.votes <= votes && unknown > 0:
		p.conflict("a copy that could decide cannot be read")
	case 2*best.votes <= votes:
		p.conflict("no version has a majority")
	case flaw == Truncated || flaw == PartlyZeroed:
		p.conflict("the leading version is " + string(flaw) + " beside another")
	case len(best.copies) == trees:
		p.choose(Agree, best)
		// A file that is empty in every tree is meant to be.
		for _, c := range p.Copies {
			if c.Flaw == Empty {
				c.Flaw = ""
			}
		}
	case len(best.copies) == len(p.Copies):
		p.choose(Some, best)
	case len(versions) == 1 && unknown == 0 && 2*len(best.copies) <= len(p.Copies):
		p.choose(Intact, best)
	default:
		p.choose(class, best)
		p.NewerOutvoted = slices.ContainsFunc(versions, func(v *version) bool { return v.time.Unix() > best.time.Unix() })
	}
}

func (p *Path) choose(class Class, v *version) {
	p.Class, p.From = class, v.first().Tree
	for _, c := range v.copies {
		p.holderTrees |= 1 << (c.Tree - 1)
	}
}

func (p *Path) conflict(why string) { p.Class, p.From, p.Why = Conflict, 0, why }

package preview

import (
	"strconv"

	"github.com/rmguard/rmguard/internal/effect/scan"
	"github.com/rmguard/rmguard/internal/sys/account"
	"github.com/rmguard/rmguard/internal/text"
)

// people is what had to be looked up about the owners, which a directory service may be slow to tell.
type people struct {
	caller uint32
	behind *uint32 // the person behind sudo, whose files are theirs too
	main   string  // the owner of more than half the files, if there is one
}

func (l *Live) namePeople() (p people) {
	all := sum(l.lost.Summary(), l.moved.Summary())
	p.caller = l.options.Caller.EUID
	if user, ok := l.options.Caller.InvokingUser(); ok {
		p.behind = &user.UID
	}
	for uid, files := range all.Owners {
		if files*2 > all.Files && !p.isYou(uid) {
			p.main = text.Safe(account.UserName(uid))
			if p.main == strconv.FormatUint(uint64(uid), 10) {
				p.main = "user " + p.main
			}
		}
	}
	return p
}

func (p people) isYou(uid uint32) bool {
	return uid == p.caller || (p.behind != nil && uid == *p.behind)
}

func (l *Live) whose(all scan.Summary) string {
	if all.Files == 0 {
		return ""
	}
	p := l.people.get()
	p.caller = l.options.Caller.EUID // known before the rest is
	line := p.owners(all)
	if all.Recent > 0 {
		line += ".  " + text.Plural(all.Recent, "file") + " changed in the last day"
	}
	return line
}

func (p people) owners(all scan.Summary) string {
	var yours int64
	for uid, files := range all.Owners {
		if p.isYou(uid) {
			yours += files
		}
	}
	part := "none is yours"
	if yours > 0 {
		part = percent(yours, all.Files) + " is yours"
	}
	count := text.Plural(int64(len(all.Owners)), "person")
	switch {
	case yours == all.Files:
		return "all yours"
	case p.main == "":
		return count + "; " + part
	case len(all.Owners) == 1:
		return "owned by " + p.main + ", not by you"
	}
	return count + ", mostly " + p.main + "; " + part
}

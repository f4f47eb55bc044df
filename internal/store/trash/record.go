// Package trash keeps what guarded commands remove, and gives it back.
//
// Files enter by rename or hard link, never by copy, and only after the intent
// is on disk. What can be restored is read from the disk, not from flags, so a
// command that is killed at any step leaves each file in place or restorable.
//
// A store is writable by others. It is opened without following links, a record
// speaks only for its owner, and nobody restores from it to a place that its owner could not write.
// docs/formats.md describes the layout.
package trash

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/rmguard/rmguard/internal/effect"
	"github.com/rmguard/rmguard/internal/sys/fsys"
	"github.com/rmguard/rmguard/internal/sys/reserved"
	"github.com/rmguard/rmguard/internal/text"
)

const (
	// headerVersion is that of a record's lines, which are the same in both layouts.
	headerVersion = 1
	recordName    = "record.jsonl"
	filesName     = "files"
	// purgingSuffix says of an operation or a held folder that its files are no longer whole.
	purgingSuffix = ".purging"
	maxRecordSize = 1 << 30
	maxLineSize   = 32 << 20
)

// Header is the first line of a record.
type Header struct {
	Version int         `json:"version"`
	ID      string      `json:"id"`
	Time    time.Time   `json:"time"`
	Expires time.Time   `json:"expires"`
	User    string      `json:"user"`
	UID     uint32      `json:"uid"`
	Invoker string      `json:"behind,omitempty"` // the person behind sudo
	Host    string      `json:"host"`
	Cwd     text.Name   `json:"cwd"`
	Argv    []text.Name `json:"argv"`
	// Job is shared by the operations of one typed line or one run of a script.
	Job string `json:"job,omitempty"`
}

// Kind is what was done to an item.
type Kind string

// The kinds of item.
const (
	Removed     Kind = "remove"
	Overwritten Kind = "overwrite"
	Moved       Kind = "move"     // renamed to To
	Copied      Kind = "copy"     // moved to To, on another file system
	Exchanged   Kind = "exchange" // swapped with To
	// Folder is an empty directory that no rename could take. Undo makes it anew.
	Folder Kind = "folder"
)

// Item is one step of an operation. Undo takes them in reverse order of N.
type Item struct {
	N    int  `json:"n"`
	Kind Kind `json:"kind"`
	// Path and To are absolute in memory. On disk they are relative to the folder
	// that holds the store, if on its mount, so that any host can follow them.
	Path  text.Name `json:"path"`
	To    text.Name `json:"to,omitempty"`
	Files int64     `json:"files"`
	Bytes int64     `json:"bytes"`
	Was   Identity  `json:"was"`
	// Copy is what arrived at To, once a move across file systems has finished.
	Copy Identity `json:"copy,omitzero"`
	// Parent describes the folder that held Path.
	Parent Identity `json:"parent"`
	// Settled says that there is nothing to undo, where the disk cannot show it.
	Settled bool `json:"settled,omitempty"`
	// KeptInPlace says that the file stayed in its own folder, under a hidden name.
	KeptInPlace bool `json:"kept,omitempty"`
	// Free says that no rule protects the file. It came along with others that are protected.
	Free bool `json:"free,omitempty"`

	// Sum is a checksum of N, Kind, Path and To as they are stored.
	Sum string `json:"sum,omitempty"`

	part  *part
	taken bool
	// stored and storedTo are Path and To as the record spells them.
	stored, storedTo string
	// pathError says why Path cannot be relied on, if it cannot.
	pathError error
	// hiddenIn is where the folder of a hidden file has turned up, if it has been moved.
	hiddenIn string
	// treeMoved is set if Path and To have followed their tree to its new place.
	treeMoved bool
	// takenBack is set if a colleague has restored some or all of it. recorded is its size as last noted.
	takenBack bool
	recorded  effect.Amount
}

// NewItem describes a step on the file at the physical path.
func NewItem(kind Kind, path string, st fsys.Stat) *Item {
	it := &Item{Kind: kind, Path: text.Name(path), Was: identify(st)}
	if !st.IsDir() {
		it.Files, it.Bytes = 1, st.Size
	}
	return it
}

// checksum covers the prefix of the item's file, so that a line cannot pass for another operation's.
func (it *Item) checksum(prefix string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE(fmt.Appendf(nil, "%s%d\x00%s\x00%s\x00%s", prefix, it.N, it.Kind, it.Path, it.To))), 16)
}

// Identity is enough to know a file again, on any host.
type Identity struct {
	Inode uint64 `json:"inode"`
	Mode  uint32 `json:"mode"`
	UID   uint32 `json:"uid"`
	GID   uint32 `json:"gid"`
	Size  int64  `json:"size,omitempty"`
	Mtime int64  `json:"mtime_ns,omitempty"`
	Btime int64  `json:"btime_ns,omitempty"`
}

func identify(st fsys.Stat) Identity {
	id := Identity{Inode: st.Ino, Mode: st.Mode, UID: st.UID, GID: st.GID, Size: st.Size, Mtime: st.Mtime.UnixNano()}
	if !st.Btime.IsZero() {
		id.Btime = st.Btime.UnixNano()
	}
	return id
}

// withoutAttributes keeps only what tells the file from others.
func (id Identity) withoutAttributes() Identity {
	return Identity{Inode: id.Inode, Mode: id.Mode, Btime: id.Btime}
}

// IsDir reports whether the file is a directory.
func (id Identity) IsDir() bool { return id.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsRegular reports whether the file is a regular file.
func (id Identity) IsRegular() bool { return id.Mode&unix.S_IFMT == unix.S_IFREG }

// matches reports whether st is the same file, edited or not.
func (id Identity) matches(st fsys.Stat) bool {
	now := identify(st)
	bornApart := id.Btime != now.Btime && id.Btime != 0 && now.Btime != 0
	return id.Mode&unix.S_IFMT == st.Type() && id.Inode == now.Inode && !bornApart
}

// isAt reports whether the file has this physical path.
func (id Identity) isAt(path string) bool {
	st, err := fsys.Lstat(path)
	return err == nil && id.matches(st)
}

// resembles also accepts an unedited file under another inode number, as FUSE hands out.
func (id Identity) resembles(st fsys.Stat) bool {
	unedited := id.Mode == st.Mode && id.Size == st.Size && id.Mtime == st.Mtime.UnixNano()
	return id.matches(st) || unedited
}

// A note is a line of a record that is not an item.
type note struct {
	// Origin tells the part from its copies.
	Origin *origin `json:"origin,omitempty"`
	// Header is the whole one, where the first line leaves out private names.
	Header *Header `json:"header,omitempty"`
	// Peer is another store that holds part of the operation.
	Peer text.Name `json:"peer,omitempty"`
	// Folder is on the way to an item, and Access is who could enter it.
	Folder text.Name     `json:"folder,omitempty"`
	Access *folderAccess `json:"access,omitempty"`
	// Event is one of the constants below.
	Event string `json:"event,omitempty"`
	// With eventFinished, Items is how many the part has. Others are the origins of
	// further parts that hold protected files, and FreeOthers of those that hold none.
	Items      int         `json:"items,omitempty"`
	Others     []text.Name `json:"others,omitempty"`
	FreeOthers []text.Name `json:"free_others,omitempty"`
	// Parts counts all the operation's parts, if there are several, and Ended is the Unix time in microseconds.
	Parts int   `json:"parts,omitempty"`
	Ended int64 `json:"ended_us,omitempty"`
}

const (
	eventFinished = "finished" // the command has ended
	eventUndoing  = "undoing"  // an undo has begun
	eventClosed   = "closed"   // nothing is left, and the parts are being removed
)

// An origin is where a part was made.
type origin struct {
	// Store is absolute, as the writer saw it. Folder is the one that holds the record.
	Store  text.Name `json:"store"`
	Folder Identity  `json:"folder"`
}

// keptName is the name of an item that stays in its own folder. It ends with as
// much of the old name as fits, for a person who recovers it by hand.
func keptName(id string, it *Item) string {
	_, old := fsys.Split(string(it.Path))
	name := reserved.KeptPrefix + id + "-" + strconv.Itoa(it.N) + "-" + old
	if len(name) <= 128 {
		return name
	}
	cut := 128
	for cut > 124 && !utf8.RuneStart(name[cut]) {
		cut--
	}
	return name[:cut]
}

func validID(id string) bool {
	return id != "" && len(id) <= 64 && strings.Trim(id, "0123456789abcdefghijklmnopqrstuvwxyz-") == ""
}

// idTime returns the time in an id, to the second, or else the zero time.
func idTime(id string) time.Time {
	t, _ := time.Parse("060102-150405", id[:max(0, strings.LastIndexByte(id, '-'))])
	return t
}

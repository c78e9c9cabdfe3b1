package torturetest

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// overtake stops one channel between its read of a row and its seal, while the row changes and another channel runs.
// Chance would seldom do that.
func (r *round) overtake() {
	slow, fast := []string{"wheel-scan", "--all"}, []string{"incr"}
	if r.mode == "watermark" {
		slow, fast = fast, slow
	}
	r.touch()
	behind := r.start("reread=stop", append(slow, "--table", "watched")...).Stopped()
	r.touch()
	// Under the rule the stopped process holds the lease, and this one can only give up.
	patience := "100ms"
	if r.without == "reread-rule=off" {
		patience = "1m"
	}
	r.inspect(r.start("", append(fast, "--table", "watched", "--lock-timeout", patience)...).Wait())
	r.inspect(behind.Resume())
	r.calmly("apply")
	r.count("channels stopped between read and seal", 1)
}

// restoreState puts back a backup of the state, which has queued batches that are older than the target's rows.
func (r *round) restoreState() {
	extract := []string{"incr"}
	if r.mode == "wheel" {
		extract = []string{"wheel-scan", "--all"}
	}
	r.touch()
	r.calmly(extract...)
	r.must(os.CopyFS(r.Path("backup"), os.DirFS(r.disk.state())))
	r.touch()
	r.calmly(append(extract, "--apply")...)
	r.must(os.RemoveAll(r.disk.state()))
	r.must(os.CopyFS(r.disk.state(), os.DirFS(r.Path("backup"))))
	r.count("states restored from a backup", 1)
	r.calmly("apply")
}

// cut breaks a link's connections now, and again in the middle of some later message.
func (r *round) cut(random *rand.Rand) {
	link := r.links[random.IntN(len(r.links))]
	link.Cut()
	link.CutAfter(random.Int64N(30_000) + 1)
	r.count("links cut", 1)
}

func (r *round) restart(random *rand.Rand) {
	if len(r.private) == 0 {
		return
	}
	server := r.private[random.IntN(len(r.private))]
	if random.IntN(3) > 0 {
		server.Kill(r.T)
		r.count("servers crashed", 1)
	} else {
		r.count("servers shut down", 1)
	}
	server.Restart(r.T)
}

func (r *round) fillDisk(random *rand.Rand) {
	r.disk.fill(r.T, random.Int64N(40<<10))
	time.Sleep(time.Duration(100+random.IntN(300)) * time.Millisecond)
	r.disk.free(r.T)
	r.count("disks filled", 1)
}

// disk holds the state. It is a small tmpfs where this account may mount one. Elsewhere it is full by a limit on the
// size of the files that new processes write.
type disk struct {
	dir     string
	mounted bool
	// room is that limit, or zero.
	room atomic.Int64
}

const diskBytes = 24 << 20

func newDisk(t *testing.T) *disk {
	d := &disk{dir: t.TempDir()}
	if d.mounted = exec.Command("mount", "-t", "tmpfs", "-o", "size="+strconv.Itoa(diskBytes), "tmpfs", d.dir).Run() == nil; d.mounted {
		t.Cleanup(func() {
			if out, err := exec.Command("umount", "--lazy", d.dir).CombinedOutput(); err != nil {
				t.Errorf("umount: %v: %s", err, out)
			}
		})
	} else if _, err := exec.LookPath("prlimit"); err != nil {
		t.Fatal("a full disk takes either the right to mount a tmpfs, or util-linux's prlimit")
	}
	return d
}

func (d *disk) state() string   { return filepath.Join(d.dir, "state") }
func (d *disk) ballast() string { return filepath.Join(d.dir, "ballast") }

// fill leaves so many bytes free.
func (d *disk) fill(t *testing.T, left int64) {
	if !d.mounted {
		d.room.Store(left + 1)
		return
	}
	full := os.WriteFile(d.ballast(), make([]byte, diskBytes), 0o600)
	info, err := os.Stat(d.ballast())
	if err == nil {
		err = os.Truncate(d.ballast(), max(0, info.Size()-left))
	}
	if err != nil || full == nil {
		t.Fatalf("cannot fill the disk: %v", err)
	}
}

func (d *disk) free(t *testing.T) {
	d.room.Store(0)
	if err := os.RemoveAll(d.ballast()); err != nil {
		t.Fatal(err)
	}
}

func (d *disk) limit(pid int) {
	if room := d.room.Load(); room > 0 {
		_ = exec.Command("prlimit", "--pid", strconv.Itoa(pid), "--fsize="+strconv.FormatInt(room, 10)).Run() // it may have ended
	}
}

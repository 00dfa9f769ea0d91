package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// line joins a reader to whichever node is at its other end.
type line struct {
	node atomic.Pointer[engine.Node]
	// spoolBytes is what it has carried of the first spool, and cutAt where it breaks each such stream.
	spoolBytes, cutAt atomic.Int64
}

func lineTo(node *engine.Node) *line {
	l := new(line)
	l.node.Store(node)
	return l
}

func (l *line) Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error) {
	send, err := l.node.Load().Shipper().Ship(ctx, spool, query)
	if err != nil {
		return nil, err
	}
	output, input := io.Pipe()
	context.AfterFunc(ctx, func() { _ = output.Close() })
	go func() { _ = input.CloseWithError(send(ctx, input)) }()
	if spool != 1 {
		return output, nil
	}
	return &tapped{ReadCloser: output, line: l}, nil
}

type tapped struct {
	io.ReadCloser
	line *line
	read int64
}

func (t *tapped) Read(into []byte) (int, error) {
	n, err := t.ReadCloser.Read(into)
	t.line.spoolBytes.Add(int64(n))
	if t.read += int64(n); t.line.cutAt.Load() > 0 && t.read > t.line.cutAt.Load() {
		return 0, errors.New("the line is cut")
	}
	return n, err
}

// site is a node on a small disk and the machine's clock, which a stream's pace goes by.
type site struct {
	*rig
	options engine.Options
	ended   chan error
	stop    func()
}

func newSite(t *testing.T, fs *disktest.Disk, options engine.Options) *site {
	s := &site{rig: &rig{t: t, disk: fs}, options: options, stop: func() {}}
	fs.SetCapacity(16 << 20)
	t.Cleanup(s.halt)
	return s
}

func newPrimary(t *testing.T, logBytes int64) (*site, *line) {
	t.Parallel()
	s := newSite(t, disktest.New(), engine.Options{StandbyLogBytes: logBytes})
	require.NoError(t, s.start())
	s.create("q", nil)
	return s, lineTo(s.node)
}

func (s *site) withDisk() engine.Options {
	s.options.FS, s.options.Clock = s.disk, clock.System()
	return s.options
}

func (s *site) start() (err error) {
	if s.node, err = engine.Open(dataDir, s.withDisk()); err == nil && !s.options.Standby {
		s.Spool, err = s.node.Spool(engine.DefaultSpool)
	}
	return err
}

func (s *site) halt() {
	s.stop()
	s.abandon()
}

func newFollower(t *testing.T, source *line) *site {
	s := newSite(t, disktest.New(), engine.Options{Standby: true})
	require.NoError(t, s.follow(source))
	return s
}

func (s *site) follow(source *line) error {
	if err := s.start(); err != nil {
		return err
	}
	following, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	s.ended, s.stop = make(chan error, 1), func() { cancel(); running.Wait() }
	running.Go(func() { s.ended <- s.node.Standby().Follow(following, source) })
	return nil
}

func (s *site) awaitStateOf(primary *site) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		want, got := primary.node.Groups(), s.node.Groups()
		require.Len(t, got, len(want))
		for i := range want {
			require.NotNil(t, got[i].Replica())
			require.True(t, bytes.Equal(encode(s.t, want[i].Image()), encode(s.t, got[i].Image())), "%s: %+v", want[i].Name(), s.node.Standby().Following())
		}
	}, 30*time.Second, 2*time.Millisecond)
	s.Spool = sure(s.node.Spool(engine.DefaultSpool))(s.t)
}

func (s *site) promote() (found []admin.RecoveryPoint) {
	s.t.Helper()
	s.halt()
	s.options.Standby = false
	require.NoError(s.t, s.withDisk().Directory(dataDir).Promote(func(points []admin.RecoveryPoint) bool {
		found = points
		return true
	}))
	require.NoError(s.t, s.start())
	return found
}

// churn passes 3 MiB through the log, and lets checkpoints free what they may.
func (s *site) churn() {
	for i := range 60 {
		s.put(bulky(i, 50<<10))
		s.ackAll(s.take(1))
	}
	s.checkpoint(3)
}

func TestAFollowerMirrorsEverySpoolAndTakesNoChange(t *testing.T) {
	primary, source := newPrimary(t, 0)
	primary.put(text("before"), text("leased"))
	follower := newFollower(t, source)
	follower.awaitStateOf(primary)

	lease := primary.takeOne().Lease
	primary.put(text("after"))
	later := sure(primary.node.CreateSpool("later"))(t)
	sure(later.CreateQueue(ctx, "q", engine.DefaultSettings()))(t)
	follower.awaitStateOf(primary)
	require.Equal(t, primary.held(), follower.held())
	require.EqualValues(t, 1, follower.stats().Pending)
	require.Eventually(t, func() bool { return follower.node.Standby().Following()[1].Current }, 30*time.Second, time.Millisecond)
	var scraped bytes.Buffer
	require.NoError(t, follower.node.WriteMetrics(&scraped))
	require.Regexp(t, `(?s)\nbobbin_follower_lag_seconds \d.*\nbobbin_primary_spools 0\n`, scraped.String())

	for _, err := range []error{
		errOf(follower.Send(ctx, "q", text("x"))), errOf(follower.Receive(ctx, "q", engine.ReceiveOptions{Max: 1})), follower.Ack(ctx, lease),
		errOf(follower.CreateQueue(ctx, "new", engine.DefaultSettings())), errOf(follower.node.CreateSpool("new")),
	} {
		requireKind(t, fault.Forbidden, err)
	}

	require.NoError(t, sure(primary.node.Account(engine.DefaultAccount))(t).DeleteSpool("later"))
	follower.awaitStateOf(primary)
	require.Eventually(t, func() bool { return len(sure(follower.disk.List(dataDir+"/spools"))(t)) == 1 }, 30*time.Second, time.Millisecond)
}

func TestAFollowerResumesWithinTheKeptLogAndTakesASnapshotPastIt(t *testing.T) {
	for name, logBytes := range map[string]int64{"within": 8 << 20, "past": 256 << 10} {
		t.Run(name, func(t *testing.T) {
			primary, source := newPrimary(t, logBytes)
			follower := newFollower(t, source)
			follower.awaitStateOf(primary)
			follower.halt()
			primary.churn()
			primary.put(text("kept"))

			source.spoolBytes.Store(0)
			require.NoError(t, follower.follow(source))
			follower.awaitStateOf(primary)
			require.Equal(t, primary.held(), follower.held())
			require.Equal(t, name == "within", source.spoolBytes.Load() > 1<<20, "it was sent %d bytes", source.spoolBytes.Load())
		})
	}
}

func TestAFollowerStaysPromotableWhileItsSnapshotsFail(t *testing.T) {
	primary, source := newPrimary(t, 256<<10)
	old := primary.put(engine.Message{Payload: []byte("old"), Delay: time.Hour}).IDs[0]
	follower := newFollower(t, source)
	follower.awaitStateOf(primary)
	follower.halt()
	primary.churn()
	lost := primary.put(bulky(1, 60<<10), bulky(2, 60<<10), bulky(3, 60<<10), bulky(4, 60<<10), bulky(5, 60<<10), bulky(6, 60<<10)).IDs

	source.cutAt.Store(300 << 10)
	require.NoError(t, follower.follow(source))
	require.Eventually(t, func() bool { return follower.node.Standby().Following()[1].Problem == "the line is cut" }, 30*time.Second, time.Millisecond)
	var scrape bytes.Buffer
	require.NoError(t, follower.node.WriteMetrics(&scrape))
	require.Regexp(t, `\nbobbin_follower_lag_seconds [0-9.]*[1-9]`, scrape.String())
	require.Contains(t, follower.node.Health().Problems[0], "the line is cut")
	require.EqualValues(t, 1, follower.promote()[0].Messages)
	require.Equal(t, map[engine.ID]string{old: "old"}, follower.held())
	require.Greater(t, follower.put(text("new")).IDs[0].Epoch, lost[0].Epoch)
}

func TestAFollowerIsNotOverwrittenByAServerThatLacksItsData(t *testing.T) {
	primary, _ := newPrimary(t, 0)
	primary.halt()
	oldCopy := primary.disk.Durable()
	require.NoError(t, primary.start())
	source := lineTo(primary.node)
	primary.put(text("only here"))
	primary.put(text("and here"))
	follower := newFollower(t, source)
	follower.awaitStateOf(primary)
	want := follower.held()

	behind, diverged, stranger := newSite(t, oldCopy, engine.Options{}), newSite(t, oldCopy.Durable(), engine.Options{}), newSite(t, disktest.New(), engine.Options{})
	require.NoError(t, errors.Join(behind.start(), diverged.start(), stranger.start()))
	for range 5 {
		diverged.put(text("another past"))
	}
	for server, reason := range map[*site]string{behind: "the server has lost", diverged: "the server has lost", stranger: "not the one that this copy was made from"} {
		follower.halt()
		require.NoError(t, follower.follow(lineTo(server.node)))
		require.ErrorContains(t, <-follower.ended, reason)
	}
	follower.promote()
	require.Equal(t, want, follower.held())
}

func TestOnlyAnEmptyDirectoryFollowsAndOnlyAFollowerIsPromoted(t *testing.T) {
	primary, source := newPrimary(t, 0)
	follower := newFollower(t, source)
	follower.awaitStateOf(primary)
	follower.halt()
	primary.halt()
	primaryFiles, followerFiles := contents(primary.disk), contents(follower.disk)

	require.ErrorContains(t, primary.withDisk().Directory(dataDir).Promote(nil), "nothing to promote")
	require.NoError(t, follower.withDisk().Directory(dataDir).Promote(func([]admin.RecoveryPoint) bool { return false }))
	primary.options.Standby, follower.options.Standby = true, false
	require.ErrorContains(t, primary.start(), "needs an empty directory")
	require.ErrorContains(t, follower.start(), "promote it")
	require.Equal(t, primaryFiles, contents(primary.disk))
	require.Equal(t, followerFiles, contents(follower.disk))

	cluttered := newSite(t, disktest.New(), engine.Options{Standby: true})
	require.NoError(t, cluttered.disk.MakeDir(dataDir+"/photos"))
	require.ErrorContains(t, cluttered.start(), "not empty")
}

func TestADamagedFollowerKeepsItsFilesUntilTheyAreRemoved(t *testing.T) {
	primary, source := newPrimary(t, 0)
	follower := newFollower(t, source)
	follower.awaitStateOf(primary)
	primary.put(text("a payload to rot"))
	follower.awaitStateOf(primary)
	follower.halt()
	follower.flip(follower.locate(".seg", "a payload to rot"))
	before := contents(follower.disk)
	require.ErrorContains(t, follower.follow(source), "is damaged")
	require.Equal(t, before, contents(follower.disk))

	for path := range before {
		if strings.HasPrefix(path, spoolDir) {
			require.NoError(t, follower.disk.Remove(path))
		}
	}
	require.NoError(t, follower.follow(source))
	follower.awaitStateOf(primary)
	require.Equal(t, primary.held(), follower.held())
}

func TestPowerCutAtEveryStepOfAFollowersStart(t *testing.T) {
	primary, source := newPrimary(t, 0)
	primary.put(text("a"), text("b"))
	for step, interrupted := 0, true; interrupted; step++ {
		follower := newSite(t, disktest.New(), engine.Options{Standby: true})
		reboot := follower.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 7)))
		if follower.follow(source) == nil {
			require.Eventually(t, func() bool {
				all := follower.node.Standby().Following()
				return errOf(follower.disk.List(dataDir)) != nil || (len(all) == 2 && all[1].Current)
			}, 30*time.Second, 100*time.Microsecond)
		}
		next, cut := reboot()
		follower.halt()
		follower.disk, interrupted = next, cut
		primary.halt() // It would not take so many followers.
		require.NoError(t, primary.start())
		source.node.Store(primary.node)
		require.NoError(t, follower.follow(source), "step %d", step)
		follower.awaitStateOf(primary)
		require.Equal(t, primary.held(), follower.held(), "step %d", step)
		follower.halt()
	}
}

func TestPowerCutAtEveryStepOfAPromotion(t *testing.T) {
	primary, source := newPrimary(t, 0)
	first := primary.put(text("in the snapshot")).IDs[0]
	stopped := newFollower(t, source)
	stopped.awaitStateOf(primary)
	primary.put(text("in the log"))
	stopped.awaitStateOf(primary)
	stopped.halt()
	for step, interrupted := 0, true; interrupted; step++ {
		s := newSite(t, stopped.disk.Durable(), engine.Options{})
		reboot := s.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 8)))
		_ = s.withDisk().Directory(dataDir).Promote(func([]admin.RecoveryPoint) bool { return true }) // It fails once the power is off.
		if s.disk, interrupted = reboot(); s.start() != nil {
			s.promote()
		}
		require.Equal(t, primary.held(), s.held(), "step %d", step)
		require.Greater(t, s.put(text("new")).IDs[0].Epoch, first.Epoch, "step %d", step)
		s.halt()
	}
}

func TestASpoolTakesSixteenFollowers(t *testing.T) {
	primary, _ := newPrimary(t, 0)
	for follower := range uint64(16) {
		require.NoError(t, primary.Replica().KeepLog(follower+1, 1, 1<<20))
	}
	require.ErrorContains(t, primary.Replica().KeepLog(17, 1, 1<<20), "maximum of 16 followers")
	require.NoError(t, primary.Replica().KeepLog(16, 2, 1<<20))
}

// frozen is a server that takes a request and then says nothing.
type frozen struct{}

func (frozen) Log(ctx context.Context, _ uint64, _ string) (io.ReadCloser, error) {
	output, _ := io.Pipe()
	context.AfterFunc(ctx, func() { _ = output.Close() })
	return output, nil
}

func TestAFollowerThatIsCutOffHidesNoLag(t *testing.T) {
	primary, source := newPrimary(t, 0)
	follower := newFollower(t, source)
	require.Eventually(t, func() bool { return errOf(admin.Backup(ctx, lineTo(follower.node), io.Discard)) == nil }, 30*time.Second, time.Millisecond)
	require.ErrorContains(t, errOf(follower.node.Shipper().Ship(ctx, 1, "follower=7")), "a follower itself")
	follower.awaitStateOf(primary)
	follower.halt()

	later, server := clock.NewManual(time.Now().Add(time.Hour)), frozen{}
	node := sure(engine.Open(dataDir, engine.Options{FS: follower.disk, Clock: later, Standby: true}))(t)
	defer node.Close()
	require.GreaterOrEqual(t, node.Standby().Following()[1].Lag, time.Hour)
	require.ErrorContains(t, errOf(admin.Backup(ctx, lineTo(node), io.Discard)), "not current")

	following, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- node.Standby().Follow(following, server) }()
	require.Eventually(t, func() bool {
		later.Advance(time.Second)
		return node.Standby().Following()[1].Problem == "the server has gone silent"
	}, 30*time.Second, time.Millisecond)
	stop()
	require.NoError(t, <-ended)
}

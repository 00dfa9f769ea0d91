// Command race runs Bobbin's workloads against Bobbin and against its peers, by
// turns and at equal durability. It is a module of its own, so that the peers'
// clients stay out of the product.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

type options struct {
	load.Config
	systems, results, chart string
	report                  bool
}

// embedded are the servers that are part of this program. It runs itself to be one.
var embedded = map[string]func(argument string) error{natsMode: serveNATS, ceilingMode: serveCeiling}

func runSelf(mode, argument string) (*exec.Cmd, error) {
	self, err := os.Executable()
	return exec.Command(self, mode, argument), err
}

func main() {
	var err error
	if len(os.Args) == 3 && embedded[os.Args[1]] != nil {
		err = embedded[os.Args[1]](os.Args[2])
	} else {
		err = parseFlags().run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "race:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options) {
	flag.StringVar(&o.systems, "systems", "bobbin,redis,nats,beanstalkd,ceiling", "which to race; the `list` may also have "+encryptedName+", which is bobbin with a master key, or the path of a bobbin binary")
	flag.StringVar(&o.Dir, "dir", ".", "where the servers keep their data during a run")
	flag.DurationVar(&o.Duration, "duration", 10*time.Second, "length of a timed run; a long one takes six times that")
	flag.IntVar(&o.Runs, "runs", 3, "runs of each workload on each system")
	flag.IntVar(&o.Messages, "messages", 0, "size of a backlog (default 1,000,000)")
	flag.StringVar(&o.results, "results", "", "JSON `file` to save the results in; it keeps those of other workloads")
	flag.StringVar(&o.chart, "chart", "", "SVG `file` to draw the results in, saved ones included")
	flag.BoolVar(&o.report, "report", false, "run nothing, and show the saved results")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage, in bench/race: go run . [flags] [workload ...]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "workloads:", strings.Join(load.Workloads(), " "))
	}
	flag.Parse()
	o.Workloads, o.Progress = flag.Args(), os.Stderr
	return o
}

// run keeps what a race that failed had measured until then.
func (o options) run() error {
	all, err := readResults(o.results)
	if err != nil {
		return err
	}
	shown := all
	if !o.report {
		shown, err = o.race()
		all = shown.Over(all)
		if o.results != "" {
			err = errors.Join(err, writeResults(o.results, all))
		}
	} else if len(all) == 0 {
		return errors.New("there is nothing to report; give -results the file that a race has saved")
	}
	if o.chart != "" {
		err = errors.Join(err, writeChart(o.chart, all))
	}
	return errors.Join(err, shown.WriteTable(os.Stdout))
}

func (o options) race() (load.Results, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	scratch, err := os.MkdirTemp("", "bobbin-race-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	for name := range strings.SplitSeq(o.systems, ",") {
		system, err := findSystem(ctx, name, scratch)
		if err != nil {
			return nil, err
		}
		o.Systems = append(o.Systems, system)
	}
	return load.Race(ctx, o.Config)
}

// encryptedName is Bobbin with a master key.
const encryptedName = "encrypted"

func findSystem(ctx context.Context, name, scratch string) (load.System, error) {
	switch name {
	case "bobbin":
		binary := filepath.Join(scratch, "bobbin")
		if output, err := exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", binary, "./cmd/bobbin").CombinedOutput(); err != nil {
			return load.System{}, fmt.Errorf("building bobbin: %w: %s", err, output)
		}
		return load.Bobbin(binary), nil
	case encryptedName:
		bobbin, err := findSystem(ctx, "bobbin", scratch)
		bobbin.Name = name
		return bobbin.Encrypted(), err
	case redisStreams.Name:
		return redisStreams, checkRedis(ctx)
	case beanstalkd.Name:
		return beanstalkd, installed(beanstalkd.Name)
	case jetStream.Name:
		return jetStream, nil
	case ceiling.Name:
		return ceiling, nil
	}
	if !strings.Contains(name, "/") {
		return load.System{}, fmt.Errorf("there is no system %q; choose from %s,%s, or give the path of a bobbin binary", name, flag.Lookup("systems").DefValue, encryptedName)
	}
	build := load.Bobbin(name)
	build.Name = name
	_, err := exec.LookPath(name)
	return build, err
}

func installed(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%w; install Debian's %s, or leave it out of -systems", err, program)
	}
	return nil
}

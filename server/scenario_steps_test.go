package server_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// step is one line of a scenario: "verb queue word... option=value...".
type step struct {
	t *testing.T
	// about names the step and its place, for a failure's message.
	about       string
	verb, queue string
	words       []string
	// options holds those that nothing has taken yet.
	options map[string]string
}

func parseStep(t *testing.T, position, line string) *step {
	s := &step{t: t, about: position + ": " + line, options: map[string]string{}}
	var words []string
	for field := range strings.FieldsSeq(line) {
		if name, value, isOption := strings.Cut(field, "="); isOption {
			s.options[name] = value
		} else {
			words = append(words, field)
		}
	}
	s.verb = words[0]
	if len(words) > 1 {
		s.queue, s.words = words[1], words[2:]
	}
	return s
}

// take returns an option's value, or "" if the step has no such option.
func (s *step) take(name string) string {
	value := s.options[name]
	delete(s.options, name)
	return value
}

func (s *step) takeAll() map[string]string {
	all := maps.Clone(s.options)
	clear(s.options)
	return all
}

func (s *step) number(name string, fallback int) int {
	number, err := strconv.Atoi(cmp.Or(s.take(name), strconv.Itoa(fallback)))
	require.NoError(s.t, err, s.about)
	return number
}

// seconds takes an option such as "delay=1m".
func (s *step) seconds(name string) (seconds int, given bool) {
	text := s.take(name)
	length, err := time.ParseDuration(cmp.Or(text, "0s"))
	require.NoError(s.t, err, s.about)
	return int(length.Seconds()), text != ""
}

// scenarioRun is one variant of a scenario: its server, and what its clients remember.
type scenarioRun struct {
	*servertest.Server
	t          *testing.T
	defaultAPI string
	apis       map[string]queueAPI
	// bodies has the body that was first sent under each queue and message id.
	bodies map[[2]string]string
	// receipts has the receipt of every delivery of each body, oldest first.
	receipts map[string][]string
	// poll waits for the answer to the receive that is parked.
	poll func() received
}

func startScenarioRun(t *testing.T, api string, realFiles bool) *scenarioRun {
	options := servertest.Options{DiskCapacity: 2 << 20} // A small disk has small segments, and starts sooner.
	if realFiles {
		options.Dir = t.TempDir()
	}
	server := servertest.Start(t, options)
	return &scenarioRun{
		Server: server, t: t, defaultAPI: cmp.Or(api, "native"),
		apis:   map[string]queueAPI{"native": nativeAPI{server}, "sqs": newSQSAPI(server), "zaqar": zaqarAPI{server}},
		bodies: map[[2]string]string{}, receipts: map[string][]string{},
	}
}

// do runs a step, and returns the lines that it prints.
func (r *scenarioRun) do(s *step) []string {
	output := r.dispatch(s)
	require.Empty(r.t, s.options, "%s: the step has options that mean nothing here", s.about)
	return slices.DeleteFunc(output, func(line string) bool { return line == "" })
}

func (r *scenarioRun) dispatch(s *step) []string {
	native := nativeAPI{r.Server}
	switch s.verb {
	case "create":
		return []string{r.api(s, "native").create(s)}
	case "set":
		return []string{r.api(s, "native").set(s)}
	case "dead-letter":
		return []string{r.api(s, "native").deadLetter(s)}
	case "settings":
		return []string{r.api(s, "native").settings(s)}
	case "stats":
		return []string{native.fields(s, "stats")}
	case "delete", "drain":
		return []string{native.remove(s)}
	case "recover", "discard", "recover-failed":
		return []string{native.manage(s)}

	case "send":
		return r.send(s)
	case "receive":
		return []string{r.show(s, r.api(s, r.defaultAPI).receive(s, 0)())}
	case "poll":
		r.poll = r.api(s, r.defaultAPI).receive(s, longestWait)
		r.Clock.AwaitTimers(1, longestWait)
	case "answer":
		return []string{r.show(s, r.poll())}
	case "pop":
		return []string{r.show(s, zaqarAPI{r.Server}.pop(s))}
	case "ack", "nack", "renew", "release", "fail", "ack-and-send":
		return []string{r.api(s, r.defaultAPI).settle(s, r.receipt(s))}
	case "purge":
		return []string{r.api(s, r.defaultAPI).purge(s)}
	case "counts":
		return []string{r.api(s, r.defaultAPI).counts(s)}

	case "advance":
		length, err := time.ParseDuration(s.queue)
		require.NoError(r.t, err, s.about)
		r.Clock.Advance(length)
	case "checkpoint-and-crash":
		require.NoError(r.t, r.Node.Spools()[0].Checkpoint(r.t.Context()))
		r.Crash()
	case "crash":
		r.Crash()
	case "restart":
		r.Restart()
	default:
		require.Fail(r.t, "there is no such step", s.about)
	}
	return nil
}

func (r *scenarioRun) api(s *step, fallback string) queueAPI {
	name := cmp.Or(s.take("via"), fallback)
	require.Contains(r.t, r.apis, name, s.about)
	return r.apis[name]
}

// send makes a call for each body. A body such as "a/1" is in the group "a".
func (r *scenarioRun) send(s *step) (output []string) {
	api, group := r.api(s, r.defaultAPI), s.take("group")
	m := outgoing{key: s.take("key")}
	m.delay, m.hasDelay = s.seconds("delay")
	for _, m.body = range s.words {
		m.group = ""
		if prefix, _, grouped := strings.Cut(m.body, "/"); grouped {
			m.group = prefix
		} else if group != "none" {
			m.group = group
		}
		id, refusal := api.send(s, m)
		if refusal != "" {
			return append(output, refusal)
		}
		if first, seen := r.bodies[[2]string{s.queue, id}]; seen {
			output = append(output, fmt.Sprintf("%s is a duplicate of %s", m.body, first))
		} else {
			r.bodies[[2]string{s.queue, id}] = m.body
		}
	}
	return output
}

// show remembers the receipts, and prints each body with the fields that the step asks for.
func (r *scenarioRun) show(s *step, got received) string {
	names := strings.FieldsFunc(s.take("show"), func(c rune) bool { return c == ',' })
	var words []string
	for _, m := range got.messages {
		r.receipts[m.body] = append(r.receipts[m.body], m.receipt)
		words = append(words, m.body)
		for _, name := range names {
			words = append(words, fmt.Sprintf("%s=%v", name, m.fields[name]))
		}
	}
	if got.repeated {
		words = append(words, "(the same reply)")
	}
	return cmp.Or(got.refusal, strings.Join(words, " "), "nothing")
}

// receipt returns that of a body's latest delivery or, for "body@2", of its second.
func (r *scenarioRun) receipt(s *step) string {
	require.NotEmpty(r.t, s.words, s.about)
	body, which, _ := strings.Cut(s.words[0], "@")
	receipts := r.receipts[body]
	number, err := strconv.Atoi(cmp.Or(which, strconv.Itoa(len(receipts))))
	require.NoError(r.t, err, s.about)
	require.True(r.t, 1 <= number && number <= len(receipts), "%s: there was no such delivery", s.about)
	return receipts[number-1]
}

// snapshot is every queue with its settings, counts and messages.
func (r *scenarioRun) snapshot() string {
	native := nativeAPI{r.Server}
	queues := native.call("GET /queues", "").Want(200)
	all := queues.Body
	for _, name := range column(queues, "items", "name") {
		all += native.call("GET /queues/"+name+"/messages?handle=true", "").Want(200).Body
	}
	return all
}

package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os/exec"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const ceilingMode = "serve-ceiling"

// ceiling answers Bobbin's client as Bobbin would, and only counts the messages.
// It shows what HTTP, the client and the harness leave for any server to reach.
var ceiling = load.System{
	Name:    "ceiling",
	Ceiling: true,
	Command: func(node *fleet.Node) (*exec.Cmd, error) { return runSelf(ceilingMode, node.Address) },
	Connect: load.ConnectNative,
}

// These are as long as real ones.
const (
	cannedID    = "1-1000000"
	cannedLease = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	frameHeader = 4
)

type tally struct {
	// waiting has an element, which takes no memory, for each message.
	waiting chan struct{}
	// payload is the first that was sent, and stands for all.
	payload []byte
	first   sync.Once
}

func serveCeiling(address string) error {
	t := &tally{waiting: make(chan struct{}, 1<<31-1)}
	server := fasthttp.Server{Handler: t.handle, MaxRequestBodySize: 8 << 20, ReadBufferSize: 16 << 10, NoDefaultServerHeader: true}
	return server.ListenAndServe(address)
}

func (t *tally) handle(ctx *fasthttp.RequestCtx) {
	switch body := ctx.PostBody(); path.Base(string(ctx.Path())) {
	case "send":
		t.add(body, 1)
		ctx.Response.Header.Set("Spooler-Message-Id", cannedID)
	case "send-batch":
		size := int(binary.BigEndian.Uint32(body))
		count := len(body) / (frameHeader + size)
		t.add(body[frameHeader:][:size], count)
		fmt.Fprintf(ctx, `{"ids":[%s"%s"]}`, strings.Repeat(`"`+cannedID+`",`, count-1), cannedID)
	case "recv":
		if t.take(1) == 0 {
			ctx.SetStatusCode(fasthttp.StatusNoContent)
			return
		}
		ctx.Response.Header.Set("Spooler-Message-Id", cannedID)
		ctx.Response.Header.Set("Spooler-Lease", cannedLease)
		ctx.SetBody(t.payload)
	case "recv-batch":
		const words = cannedLease + " " + cannedID + " 0"
		count, reply := t.take(ctx.QueryArgs().GetUintOrZero("max")), ctx.Response.SwapBody(nil)
		for range count {
			reply = append(binary.BigEndian.AppendUint32(reply, uint32(len(words))), words...)
			reply = append(binary.BigEndian.AppendUint32(reply, uint32(len(t.payload))), t.payload...)
		}
		ctx.Response.SwapBody(reply)
	case "ack":
		ctx.SetStatusCode(fasthttp.StatusNoContent)
	default:
		ctx.SetBodyString("{}")
	}
}

func (t *tally) add(payload []byte, count int) {
	t.first.Do(func() { t.payload = bytes.Clone(payload) })
	for range count {
		t.waiting <- struct{}{}
	}
}

// take waits for the first message only.
func (t *tally) take(most int) (count int) {
	for ; count < most; count++ {
		select {
		case <-t.waiting:
			continue
		default:
		}
		if count > 0 {
			break
		}
		select {
		case <-t.waiting:
		case <-time.After(load.PollWait):
			return 0
		}
	}
	return count
}

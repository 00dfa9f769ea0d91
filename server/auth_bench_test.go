package server_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
)

type requestMaker func(url string, key aws.Credentials) *http.Request

// benchServer serves a node on a real disk, which has the queue "q".
func benchServer(b *testing.B) (node *engine.Node, address string) {
	node, err := engine.Open(b.TempDir(), engine.Options{})
	require.NoError(b, err)
	_, err = node.Spools()[0].CreateQueue(b.Context(), "q", engine.DefaultSettings())
	require.NoError(b, err)
	s, err := server.New(node, server.Options{})
	require.NoError(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	go func() { _ = s.Serve(listener) }()
	b.Cleanup(func() {
		require.NoError(b, s.Shutdown(context.Background()))
		require.NoError(b, node.Close())
	})
	return node, listener.Addr().String()
}

// ratioOfRates runs two loads by turns, and returns the second's rate over the first's.
func ratioOfRates(b *testing.B, loads ...func()) float64 {
	var spent [2]time.Duration
	for b.Loop() {
		for i, load := range loads {
			start := time.Now()
			load()
			spent[i] += time.Since(start)
		}
	}
	return spent[0].Seconds() / spent[1].Seconds()
}

// sendBurst returns a burst of sends, over 64 connections, with a key on some terms or, if
// they are nil, with none. The request is signed once, so that only the server's work is measured.
func sendBurst(b *testing.B, terms *engine.KeyInfo, makeRequest requestMaker) func() {
	node, address := benchServer(b)
	var key aws.Credentials
	if terms != nil {
		made, secret, err := node.Accounts()[0].CreateKey(*terms)
		require.NoError(b, err)
		key = aws.Credentials{AccessKeyID: made.ID, SecretAccessKey: secret}
	}
	var request bytes.Buffer
	require.NoError(b, makeRequest("http://"+address, key).Write(&request))
	senders := make([]func() error, 64)
	for i := range senders {
		senders[i] = repeater(b, address, request.Bytes())
	}
	return func() {
		var all errgroup.Group
		for _, send := range senders {
			all.Go(send)
		}
		require.NoError(b, all.Wait())
	}
}

func repeater(b *testing.B, address string, request []byte) func() error {
	conn, err := net.Dial("tcp", address)
	require.NoError(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	replies, reply := bufio.NewReader(conn), new(fasthttp.Response)
	return func() (err error) {
		for i := 0; i < 20 && err == nil; i++ {
			if _, err = conn.Write(request); err == nil {
				err = reply.Read(replies)
			}
			if err == nil && reply.StatusCode()/100 != 2 {
				err = fmt.Errorf("%d: %s", reply.StatusCode(), reply.Body())
			}
		}
		return err
	}
}

// BenchmarkKeys sends by turns to a server that has a key and to one that has
// none, and reports how much of the rate the key costs. It does the same for a key's patterns.
func BenchmarkKeys(b *testing.B) {
	plain := engine.KeyInfo{Role: engine.RoleSendOnly}
	narrow := engine.KeyInfo{Role: engine.RoleSendOnly, Queues: []string{"orders-*", "*-mail", "reports", "q*"}}
	payload := strings.Repeat("x", 256)
	post := func(url, body string) *http.Request {
		request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
		require.NoError(b, err)
		return request
	}
	for name, makeRequest := range map[string]requestMaker{
		"Bearer": func(url string, key aws.Credentials) *http.Request {
			request := post(url+"/v1/spools/default/queues/q/send", payload)
			if key.HasKeys() {
				request.Header.Set("Authorization", "Bearer "+key.SecretAccessKey)
			}
			return request
		},
		"SigV4": func(url string, key aws.Credentials) *http.Request {
			body := fmt.Sprintf(`{"QueueUrl":"%s/000000000000/q","MessageBody":%q}`, url, payload)
			request := post(url, body)
			request.Header.Set("X-Amz-Target", "AmazonSQS.SendMessage")
			request.Header.Set("Content-Type", "application/x-amz-json-1.0")
			if key.HasKeys() {
				require.NoError(b, signer.NewSigner().SignHTTP(b.Context(), key, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), "sqs", "us-east-1", time.Now()))
			}
			return request
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(100*(1-ratioOfRates(b, sendBurst(b, nil, makeRequest), sendBurst(b, &plain, makeRequest))), "%-of-rate-lost")
		})
		b.Run(name+"Patterns", func(b *testing.B) {
			b.ReportMetric(100*(1-ratioOfRates(b, sendBurst(b, &plain, makeRequest), sendBurst(b, &narrow, makeRequest))), "%-of-rate-lost")
		})
	}
}

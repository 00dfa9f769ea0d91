openapi: 3.0.3
info:
  title: Bobbin
  version: "1"
  description: |
    The native and admin routes of a Bobbin server.

    A 2xx reply means that the change is synced. A 4xx, 503 or 507 that has the header
    `Bobbin-Error` means that nothing changed. A 500, a proxy's error or no reply leaves it open.
    Later releases may add fields to replies, and kinds of event and error.

    A request header `Spooler-X` may also be spelled `Bobbin-X`. A header with either prefix, a
    query parameter or a body other than `{}` that an operation does not list is refused.
servers:
  - url: /
security:
  - key: []
  - {}
tags:
  - {name: messages, description: "Sending, receiving and settling"}
  - {name: queues, description: Queues and their settings}
  - {name: topics, description: "Topics, their subscriptions, and publishing"}
  - {name: repair, description: "Looking at messages without leasing them, and sending them again"}
  - {name: history, description: "What has happened, and replay"}
  - {name: accounts, description: "Accounts, spools and keys. These need an admin key."}
  - {name: cluster, description: "Nodes, replicas and followers"}
  - {name: server, description: The node that answers}

paths:
  /v1/spools/{spool}/queues/{queue}/send:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: send
      tags: [messages]
      summary: Send a message
      description: "The body is the payload, whatever its type. It is at most 64 KiB, or the queue's maxMessageBytes. Each header Bobbin-Header-NAME travels with it."
      parameters:
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/dedupString"
        - $ref: "#/components/parameters/dedupHash"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/uniqueKey"
        - $ref: "#/components/parameters/types"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/wantHandle"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content:
          application/octet-stream: {schema: {$ref: "#/components/schemas/Payload"}}
      responses:
        "201":
          description: Stored
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
            Spooler-Handle: {$ref: "#/components/headers/Spooler-Handle"}
        "200":
          description: "A duplicate or a repeat, with the first id"
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/send-batch:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: sendBatch
      tags: [messages]
      summary: "Send up to 1,000 messages, all or none"
      parameters:
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/types"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Batch"}}
          application/x-ndjson: {schema: {type: string, description: One payload a line}}
          application/vnd.bobbin.described-frames: {schema: {$ref: "#/components/schemas/Frames"}}
          application/vnd.bobbin.frames: {schema: {$ref: "#/components/schemas/Frames"}}
      responses:
        "201":
          description: Stored
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "200":
          description: "A repeat, with the first ids"
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/recv:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: receive
      tags: [messages]
      summary: Lease a message
      parameters:
        - $ref: "#/components/parameters/waitSeconds"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: Its payload
          headers:
            Spooler-Lease: {$ref: "#/components/headers/Spooler-Lease"}
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
            Spooler-Message-Retries: {$ref: "#/components/headers/Spooler-Message-Retries"}
            Spooler-Message-Created-At: {$ref: "#/components/headers/Spooler-Message-Created-At"}
            Spooler-Lease-Expires-At: {$ref: "#/components/headers/Spooler-Lease-Expires-At"}
            Bobbin-Group: {$ref: "#/components/headers/Bobbin-Group"}
            Bobbin-Priority: {$ref: "#/components/headers/Bobbin-Priority"}
            Bobbin-Last-Error: {$ref: "#/components/headers/Bobbin-Last-Error"}
            Bobbin-Types: {$ref: "#/components/headers/Bobbin-Types"}
            Bobbin-Headers-Omitted: {$ref: "#/components/headers/Bobbin-Headers-Omitted"}
            Bobbin-Attempt: {$ref: "#/components/headers/Bobbin-Attempt"}
          content:
            application/octet-stream: {schema: {$ref: "#/components/schemas/Payload"}}
        "204": {description: None came in time}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/recv-batch:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: receiveBatch
      tags: [messages]
      summary: Lease several messages
      description: "If Accept names frames, a message is two: the text `LEASE ID RETRIES` with any words of the form key=value, and the payload."
      parameters:
        - $ref: "#/components/parameters/waitSeconds"
        - $ref: "#/components/parameters/wait"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 10}, description: The most to lease}
      responses:
        "200":
          description: At least one
          headers:
            Spooler-Lease-Expires-At: {$ref: "#/components/headers/Spooler-Lease-Expires-At"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Deliveries"}}
            application/vnd.bobbin.frames: {schema: {$ref: "#/components/schemas/Frames"}}
        "204": {description: None came in time}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/ack:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: ack
      tags: [messages]
      summary: Remove a leased message
      parameters:
        - $ref: "#/components/parameters/lease"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/nack:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: nack
      tags: [messages]
      summary: "Give a message back, counting a retry"
      parameters:
        - $ref: "#/components/parameters/lease"
        - {name: Bobbin-Delay-Seconds, in: header, schema: {type: integer, minimum: 0, maximum: 604800}, description: "Time until it is visible, in place of the queue's backoff"}
        - {name: Bobbin-Delay, in: header, schema: {type: string}, description: "In place of Bobbin-Delay-Seconds, a duration such as 1h30m"}
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/fail:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: fail
      tags: [messages]
      summary: "Fail a message, whatever retries it has left"
      parameters:
        - $ref: "#/components/parameters/lease"
      requestBody: {$ref: "#/components/requestBodies/Reason"}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/release:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: release
      tags: [messages]
      summary: "Give a message back, counting no retry"
      parameters:
        - $ref: "#/components/parameters/lease"
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/renew:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: renew
      tags: [messages]
      summary: Start a lease's time again
      parameters:
        - $ref: "#/components/parameters/lease"
      responses:
        "204":
          description: Renewed
          headers:
            Spooler-Lease-Expires-At: {$ref: "#/components/headers/Spooler-Lease-Expires-At"}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/ack-batch:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: ackBatch
      tags: [messages]
      summary: "Remove up to 1,000 leased messages"
      requestBody:
        required: true
        content:
          text/plain: {schema: {type: string, description: One lease a line}}
      responses:
        "200":
          description: What became of them
          content:
            application/json: {schema: {$ref: "#/components/schemas/AckResult"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/ack-and-send:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: ackAndSend
      tags: [messages]
      summary: "Ack one message and send another, or do neither"
      parameters:
        - $ref: "#/components/parameters/lease"
        - {name: Spooler-Queue, in: header, required: true, schema: {type: string}, description: Where to send}
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/dedupString"
        - $ref: "#/components/parameters/dedupHash"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/uniqueKey"
        - $ref: "#/components/parameters/types"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/wantHandle"
      requestBody:
        content:
          application/octet-stream: {schema: {$ref: "#/components/schemas/Payload"}}
      responses:
        "201":
          description: Both are done
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
            Spooler-Handle: {$ref: "#/components/headers/Spooler-Handle"}
        "200":
          description: "The ack is done, and this message holds the unique key"
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/commit:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: commit
      tags: [messages]
      summary: "Ack some messages and send others, all or none"
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Commit"}}
      responses:
        "201":
          description: All is done
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "200":
          description: "A repeat, with the first ids"
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/discard:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: discard
      tags: [messages]
      summary: Remove a message without an ack
      parameters:
        - {name: Spooler-Lease, in: header, schema: {type: string}, description: Give this or a handle}
        - {name: Spooler-Handle, in: header, schema: {type: string}, description: Give this or a lease}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools:
    get:
      operationId: listUsage
      tags: [queues]
      summary: Describe the spools that the key may use
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - {name: match, in: query, schema: {type: string}, description: An RE2 expression that the name must match}
      responses:
        "200":
          description: By name
          content:
            application/json: {schema: {$ref: "#/components/schemas/UsagePage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: describeSpool
      tags: [queues]
      summary: Describe a spool
      responses:
        "200":
          description: The spool
          content:
            application/json: {schema: {$ref: "#/components/schemas/Spool"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: listQueues
      tags: [queues]
      summary: List queues
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - {name: match, in: query, schema: {type: string}, description: An RE2 expression that a name must contain}
        - {name: deadLettersTo, in: query, schema: {type: string}, description: Only queues whose dead letters go there}
        - {name: order, in: query, schema: {type: string, enum: [visible, failed, total, age]}, description: "One page, with the greatest first"}
      responses:
        "200":
          description: "By name, unless an order is given"
          content:
            application/json: {schema: {$ref: "#/components/schemas/QueuePage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: describeQueue
      tags: [queues]
      summary: Describe a queue
      responses:
        "200":
          description: The queue
          content:
            application/json: {schema: {$ref: "#/components/schemas/Queue"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: createQueue
      tags: [queues]
      summary: Create a queue
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "201":
          description: Created
          content:
            application/json: {schema: {$ref: "#/components/schemas/Queue"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateQueue
      tags: [queues]
      summary: Change some settings
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Settings"}}
      responses:
        "204": {description: Done}
        "200":
          description: Done, and the server has made the secret of a push
          content:
            application/json: {schema: {$ref: "#/components/schemas/Queue"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteQueue
      tags: [queues]
      summary: Delete a queue
      parameters:
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/addedTotal"
        - {name: mode, in: query, required: true, schema: {type: string, enum: [force, drain]}, description: "At once, or when it is empty"}
      responses:
        "204": {description: Gone}
        "202": {description: Draining}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/schedules:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: listSchedules
      tags: [queues]
      summary: List a queue's schedules
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: By name
          content:
            application/json: {schema: {$ref: "#/components/schemas/SchedulePage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/schedules/{name}:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: describeSchedule
      tags: [queues]
      summary: Describe a schedule
      responses:
        "200":
          description: The schedule
          content:
            application/json: {schema: {$ref: "#/components/schemas/Schedule"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setSchedule
      tags: [queues]
      summary: Make or replace a schedule
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Schedule"}}
      responses:
        "201":
          description: Made
          content:
            application/json: {schema: {$ref: "#/components/schemas/Schedule"}}
        "200":
          description: Replaced
          content:
            application/json: {schema: {$ref: "#/components/schemas/Schedule"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSchedule
      tags: [queues]
      summary: Delete a schedule
      parameters:
        - $ref: "#/components/parameters/uid"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/tags:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: listQueueTags
      tags: [queues]
      summary: List a queue's tags
      responses:
        "200":
          description: All of them
          content:
            application/json: {schema: {$ref: "#/components/schemas/Tags"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeQueueTags
      tags: [queues]
      summary: Set or remove some of a queue's tags
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Tags"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/policy:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: describeQueuePolicy
      tags: [queues]
      summary: Read a queue's policy
      responses:
        "200":
          description: The policy
          content:
            application/json: {schema: {$ref: "#/components/schemas/Policy"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setQueuePolicy
      tags: [queues]
      summary: Replace or remove a queue's policy
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Policy"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/expiring:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: countExpiring
      tags: [queues]
      summary: Count the messages that another retention would expire at once
      parameters:
        - {name: retentionSeconds, in: query, required: true, schema: {type: integer, format: int64, minimum: 0}, description: The retention to try}
      responses:
        "200":
          description: How many. Nothing is changed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Expiring"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/purge:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: purge
      tags: [queues]
      summary: Remove a queue's messages
      parameters:
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/addedTotal"
        - {name: keepPending, in: query, schema: {type: boolean}, description: "Spare what receivers hold, and the dedup keys"}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/messages:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: listMessages
      tags: [repair]
      summary: List messages
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/wantHandle"
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}, description: Only those in it}
        - $ref: "#/components/parameters/error"
        - {name: headers, in: query, schema: {type: boolean}, description: "Read each message, to give its headers too"}
      responses:
        "200":
          description: Oldest first
          content:
            application/json: {schema: {$ref: "#/components/schemas/MessagePage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/messages/{id}:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/id"
    get:
      operationId: describeMessage
      tags: [repair]
      summary: Read a message and its payload
      responses:
        "200":
          description: The message
          content:
            application/json: {schema: {$ref: "#/components/schemas/Message"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/search:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: search
      tags: [repair]
      summary: Find text in payloads
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/SearchQuery"}}
      responses:
        "200":
          description: "A page, which may be empty and still have a next"
          content:
            application/json: {schema: {$ref: "#/components/schemas/SearchPage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/export:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: exportMessages
      tags: [repair]
      summary: Read whole messages in send order, and lease none
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - {name: through, in: query, description: That of the page before, schema: {type: string}}
        - {name: state, in: query, schema: {type: string, enum: [delayed, visible, pending, failed]}}
      responses:
        "200":
          description: A page of up to about 16 MiB
          content:
            application/json: {schema: {$ref: "#/components/schemas/ExportPage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/import:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: describeBookmark
      tags: [repair]
      summary: Tell how far an import has come
      parameters:
        - {name: bookmark, in: query, required: true, description: Its name, schema: {type: string}}
      responses:
        "200":
          description: "The bookmark's text, which is empty if there is none"
          content:
            application/json: {schema: {type: object, required: [text], properties: {text: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: importMessages
      tags: [repair]
      summary: Store exported messages and move a bookmark, or do neither
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ImportBatch"}}
      responses:
        "204": {description: "Stored, now or by an earlier try"}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/inspect:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: inspect
      tags: [repair]
      summary: Read a payload by its handle
      parameters:
        - $ref: "#/components/parameters/handle"
      responses:
        "200":
          description: The payload
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
            Spooler-Message-Retries: {$ref: "#/components/headers/Spooler-Message-Retries"}
            Spooler-Message-Created-At: {$ref: "#/components/headers/Spooler-Message-Created-At"}
            Spooler-Lease-Expires-At: {$ref: "#/components/headers/Spooler-Lease-Expires-At"}
            Bobbin-Group: {$ref: "#/components/headers/Bobbin-Group"}
            Bobbin-Priority: {$ref: "#/components/headers/Bobbin-Priority"}
            Bobbin-Last-Error: {$ref: "#/components/headers/Bobbin-Last-Error"}
            Bobbin-Types: {$ref: "#/components/headers/Bobbin-Types"}
            Bobbin-Headers-Omitted: {$ref: "#/components/headers/Bobbin-Headers-Omitted"}
            Bobbin-Sqs-Message-Id: {$ref: "#/components/headers/Bobbin-Sqs-Message-Id"}
            Bobbin-Unique-Key: {$ref: "#/components/headers/Bobbin-Unique-Key"}
            Spooler-Message-State: {$ref: "#/components/headers/Spooler-Message-State"}
            Spooler-Message-Visible-At: {$ref: "#/components/headers/Spooler-Message-Visible-At"}
            Spooler-Message-Expires-At: {$ref: "#/components/headers/Spooler-Message-Expires-At"}
          content:
            application/octet-stream: {schema: {$ref: "#/components/schemas/Payload"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/recover:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: recover
      tags: [repair]
      summary: Give a failed message its retries back
      parameters:
        - $ref: "#/components/parameters/handle"
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/errors:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: groupErrors
      tags: [repair]
      summary: Group the failed messages and dead letters by error
      parameters:
        - $ref: "#/components/parameters/error"
      responses:
        "200":
          description: The largest groups
          content:
            application/json: {schema: {$ref: "#/components/schemas/ErrorGroups"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/recover-failed:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: recoverFailed
      tags: [repair]
      summary: Recover every failed message
      parameters:
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/failedTotal"
        - $ref: "#/components/parameters/error"
      responses:
        "200":
          description: How many
          content:
            application/json: {schema: {$ref: "#/components/schemas/Count"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/discard-failed:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: discardFailed
      tags: [repair]
      summary: Remove every failed message
      parameters:
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/failedTotal"
        - $ref: "#/components/parameters/error"
      responses:
        "200":
          description: How many
          content:
            application/json: {schema: {$ref: "#/components/schemas/Count"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/redrive:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: listRedrives
      tags: [repair]
      summary: List the last 10 redrives
      responses:
        "200":
          description: Newest first
          content:
            application/json: {schema: {$ref: "#/components/schemas/RedrivePage"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: startRedrive
      tags: [repair]
      summary: "Move the messages, by sending them anew"
      parameters:
        - $ref: "#/components/parameters/uid"
        - $ref: "#/components/parameters/addedTotal"
        - $ref: "#/components/parameters/failedTotal"
        - $ref: "#/components/parameters/nackedTotal"
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/RedriveTerms"}}
      responses:
        "202":
          description: Started
          content:
            application/json: {schema: {$ref: "#/components/schemas/Redrive"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelRedrive
      tags: [repair]
      summary: Stop the running redrive
      parameters:
        - {name: startedAt, in: query, schema: {type: string}, description: Refuse with 409 unless it is the task that has this}
      responses:
        "200":
          description: Cancelled
          content:
            application/json: {schema: {$ref: "#/components/schemas/Redrive"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/history:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: describeHistory
      tags: [history]
      summary: Describe what is kept
      responses:
        "200":
          description: The settings and the extent
          content:
            application/json: {schema: {$ref: "#/components/schemas/History"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: configureHistory
      tags: [history]
      summary: Change what is kept
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/HistorySettings"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/messages/{id}/history:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/id"
    get:
      operationId: describeMessageHistory
      tags: [history]
      summary: "List a message's events, even after it has gone"
      parameters:
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: "Up to 1,000, in order"
          content:
            application/json: {schema: {$ref: "#/components/schemas/MessageHistory"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/events:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: streamEvents
      tags: [history]
      summary: Follow committed events
      parameters:
        - {name: from, in: query, schema: {type: string}, description: "The first position wanted, or oldest"}
        - {name: after, in: query, schema: {type: string}, description: The last position had}
        - {name: queue, in: query, schema: {type: string}, description: Only this queue}
        - {name: topic, in: query, schema: {type: string}, description: Only this topic}
        - {name: kind, in: query, schema: {type: string}, description: "Only these kinds, with commas between them"}
        - {name: follow, in: query, schema: {type: boolean, default: true}, description: With false it stops at the present}
      responses:
        "200":
          description: "One event a line. A failure is a last line {error, status}."
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/purges:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    get:
      operationId: listPurges
      tags: [history]
      summary: List the purges and deletions that history has
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Newest first
          content:
            application/json: {schema: {$ref: "#/components/schemas/PastPurgePage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/queues/{queue}/replay:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/queue"
    post:
      operationId: replay
      tags: [history]
      summary: "Send old messages again, or undo a purge or a deletion"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ReplayTerms"}}
      responses:
        "200":
          description: "A line after each batch, or one for a dry run. A failure is a last line {error, status}."
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Replay"}}
            application/json: {schema: {$ref: "#/components/schemas/Replay"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: listTopics
      tags: [topics]
      summary: "List topics"
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - {name: match, in: query, schema: {type: string}, description: "An RE2 expression that a name must contain"}
      responses:
        "200":
          description: By name
          content:
            application/json: {schema: {$ref: "#/components/schemas/TopicPage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    get:
      operationId: describeTopic
      tags: [topics]
      summary: "Describe a topic"
      responses:
        "200":
          description: The topic
          content:
            application/json: {schema: {$ref: "#/components/schemas/Topic"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: createTopic
      tags: [topics]
      summary: "Create a topic"
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/TopicSettings"}}
      responses:
        "201":
          description: Created
          content:
            application/json: {schema: {$ref: "#/components/schemas/Topic"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateTopic
      tags: [topics]
      summary: "Change some settings"
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/TopicSettings"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTopic
      tags: [topics]
      summary: "Delete a topic and its subscriptions"
      parameters:
        - $ref: "#/components/parameters/uid"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/publish:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    post:
      operationId: publish
      tags: [topics]
      summary: "Publish a message"
      description: "The body is the payload, whatever its type. It is at most 64 KiB, or the topic's maxMessageBytes. Each header Bobbin-Header-NAME travels with it."
      parameters:
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/dedupString"
        - $ref: "#/components/parameters/dedupHash"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/types"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content:
          application/octet-stream: {schema: {$ref: "#/components/schemas/Payload"}}
      responses:
        "201":
          description: Stored
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
        "200":
          description: "A duplicate or a repeat, with the first id"
          headers:
            Spooler-Message-Id: {$ref: "#/components/headers/Spooler-Message-Id"}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/publish-batch:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    post:
      operationId: publishBatch
      tags: [topics]
      summary: "Publish up to 1,000 messages, all or none"
      parameters:
        - $ref: "#/components/parameters/delaySeconds"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/priority"
        - $ref: "#/components/parameters/deliverAt"
        - $ref: "#/components/parameters/types"
        - $ref: "#/components/parameters/traceparent"
        - $ref: "#/components/parameters/tracestate"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Batch"}}
          application/x-ndjson: {schema: {type: string, description: One payload a line}}
          application/vnd.bobbin.described-frames: {schema: {$ref: "#/components/schemas/Frames"}}
          application/vnd.bobbin.frames: {schema: {$ref: "#/components/schemas/Frames"}}
      responses:
        "201":
          description: Stored
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        "200":
          description: "A repeat, with the first ids"
          content:
            application/json: {schema: {$ref: "#/components/schemas/Receipt"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/try:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    post:
      operationId: tryPublish
      tags: [topics]
      summary: Try a message against the subscriptions, and against a filter
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/TrialTerms"}}
      responses:
        "200":
          description: What would want it. Nothing is stored.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Trial"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/tags:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    get:
      operationId: listTopicTags
      tags: [topics]
      summary: List a topic's tags
      responses:
        "200":
          description: All of them
          content:
            application/json: {schema: {$ref: "#/components/schemas/Tags"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: changeTopicTags
      tags: [topics]
      summary: Set or remove some of a topic's tags
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Tags"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/policy:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    get:
      operationId: describeTopicPolicy
      tags: [topics]
      summary: Read a topic's policy
      responses:
        "200":
          description: The policy
          content:
            application/json: {schema: {$ref: "#/components/schemas/Policy"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: setTopicPolicy
      tags: [topics]
      summary: Replace or remove a topic's policy
      parameters:
        - $ref: "#/components/parameters/uid"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Policy"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/messages/{id}/history:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/id"
    get:
      operationId: describePublish
      tags: [topics]
      summary: "Show where a published message went"
      responses:
        "200":
          description: Its publish and its copies
          content:
            application/json: {schema: {$ref: "#/components/schemas/PublishHistory"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/subscriptions:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
    get:
      operationId: listSubscriptions
      tags: [topics]
      summary: "List a topic's subscriptions"
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: By name
          content:
            application/json: {schema: {$ref: "#/components/schemas/SubscriptionPage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/subscriptions/{name}:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/subscription"
    get:
      operationId: describeSubscription
      tags: [topics]
      summary: "Describe a subscription"
      responses:
        "200":
          description: The subscription
          content:
            application/json: {schema: {$ref: "#/components/schemas/Subscription"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: subscribe
      tags: [topics]
      summary: "Subscribe a queue, or replace its terms"
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/SubscriptionTerms"}}
      responses:
        "201":
          description: Made
          content:
            application/json: {schema: {$ref: "#/components/schemas/Subscription"}}
        "200":
          description: Replaced
          content:
            application/json: {schema: {$ref: "#/components/schemas/Subscription"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: unsubscribe
      tags: [topics]
      summary: "End a subscription"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/topics/{topic}/subscriptions/{name}/replay:
    parameters:
      - $ref: "#/components/parameters/spool"
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/subscription"
    post:
      operationId: replayTopic
      tags: [topics]
      summary: "Give a subscription old messages"
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/TopicReplayTerms"}}
      responses:
        "200":
          description: "A line after each batch, or one for a dry run. A failure is a last line {error, status}."
          content:
            application/x-ndjson: {schema: {$ref: "#/components/schemas/Replay"}}
            application/json: {schema: {$ref: "#/components/schemas/Replay"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/pushes:
    parameters:
      - $ref: "#/components/parameters/spool"
    get:
      operationId: listPushes
      tags: [queues]
      summary: "List the URLs that messages are pushed to"
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: Each with its backlog and its last call
          content:
            application/json: {schema: {$ref: "#/components/schemas/PushTargetPage"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/spools/{spool}/pushes/resume:
    parameters:
      - $ref: "#/components/parameters/spool"
    post:
      operationId: resumePushes
      tags: [queues]
      summary: "Start the pushes that a restore has held"
      responses:
        "200":
          description: How many
          content:
            application/json: {schema: {$ref: "#/components/schemas/Resumed"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts:
    get:
      operationId: listAccounts
      tags: [accounts]
      summary: List accounts
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: "All for the operator, and otherwise the key's own"
          content:
            application/json: {schema: {$ref: "#/components/schemas/AccountPage"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}:
    parameters:
      - $ref: "#/components/parameters/account"
    get:
      operationId: describeAccount
      tags: [accounts]
      summary: Describe an account
      responses:
        "200":
          description: The account
          content:
            application/json: {schema: {$ref: "#/components/schemas/Account"}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: createAccount
      tags: [accounts]
      summary: Create an account (operator)
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/AccountChange"}}
      responses:
        "201":
          description: Created
          content:
            application/json: {schema: {$ref: "#/components/schemas/Account"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateAccount
      tags: [accounts]
      summary: Change an account (operator)
      parameters:
        - {name: mode, in: query, schema: {type: string, enum: [force]}, description: "Confirms a plan that expires messages or deletes copies, which is otherwise 409 consent_needed"}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/AccountChange"}}
      responses:
        "200":
          description: Changed
          content:
            application/json: {schema: {$ref: "#/components/schemas/Account"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteAccount
      tags: [accounts]
      summary: Delete an account and all that it holds (operator)
      parameters:
        - $ref: "#/components/parameters/force"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools:
    parameters:
      - $ref: "#/components/parameters/account"
    get:
      operationId: listSpools
      tags: [accounts]
      summary: List spools
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: By name
          content:
            application/json: {schema: {$ref: "#/components/schemas/SpoolPage"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    put:
      operationId: createSpool
      tags: [accounts]
      summary: Create a spool
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Replication"}}
      responses:
        "201":
          description: Created
          content:
            application/json: {schema: {$ref: "#/components/schemas/Spool"}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSpool
      tags: [accounts]
      summary: "Delete a spool, and revoke the keys bound to it"
      parameters:
        - $ref: "#/components/parameters/force"
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/keys:
    parameters:
      - $ref: "#/components/parameters/account"
    get:
      operationId: listKeys
      tags: [accounts]
      summary: List keys
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
      responses:
        "200":
          description: "By id, without secrets"
          content:
            application/json: {schema: {$ref: "#/components/schemas/KeyPage"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createKey
      tags: [accounts]
      summary: Create a key
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/KeyTerms"}}
      responses:
        "201":
          description: The only reply that has its secret
          content:
            application/json: {schema: {$ref: "#/components/schemas/Key"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/keys/{id}:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/id"
    delete:
      operationId: revokeKey
      tags: [accounts]
      summary: Revoke a key
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}/replicas:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    get:
      operationId: describeReplicas
      tags: [cluster]
      summary: Describe a spool's replicas
      responses:
        "200":
          description: As its primary sees them
          content:
            application/json: {schema: {$ref: "#/components/schemas/SpoolReplicas"}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateReplicas
      tags: [cluster]
      summary: Change what a spool asks for
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Replication"}}
      responses:
        "200":
          description: Changed; copies may still be moving
          content:
            application/json: {schema: {$ref: "#/components/schemas/SpoolReplicas"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}/scrub:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    post:
      operationId: scrubSpool
      tags: [cluster]
      summary: Remove from every replica's disk what is left of removed messages, and erase the history (admin)
      parameters:
        - {name: mode, in: query, required: true, schema: {type: string, enum: [force]}}
      responses:
        "200":
          description: Done, except for the copies that have a problem
          content:
            application/json: {schema: {$ref: "#/components/schemas/Scrub"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}/apply:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    post:
      operationId: apply
      tags: [accounts]
      summary: Bring a spool up to its declarations
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Declarations"}}
      responses:
        "200":
          description: "The changes, and which of them were made"
          content:
            application/json: {schema: {$ref: "#/components/schemas/Difference"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}/primary:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    post:
      operationId: movePrimary
      tags: [cluster]
      summary: Move a spool's primary (operator)
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NodeChoice"}}
      responses:
        "200":
          description: Moved
          content:
            application/json: {schema: {$ref: "#/components/schemas/SpoolReplicas"}}
        "202":
          description: A copy is filling there
          content:
            application/json: {schema: {$ref: "#/components/schemas/SpoolReplicas"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/accounts/{account}/spools/{spool}/rescue:
    parameters:
      - $ref: "#/components/parameters/account"
      - $ref: "#/components/parameters/spool"
    post:
      operationId: rescue
      tags: [cluster]
      summary: Restart a spool that has lost its majority from one node's copy (operator)
      parameters:
        - {name: mode, in: query, schema: {type: string, enum: [force]}, description: "Without it, a dry run"}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NodeChoice"}}
      responses:
        "200":
          description: What is kept; anything later is lost
          content:
            application/json: {schema: {$ref: "#/components/schemas/RecoveryPoint"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/audit:
    get:
      operationId: listActs
      tags: [accounts]
      summary: "Read the audit log"
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/after"
        - {name: account, in: query, schema: {type: string}, description: "Only the acts with this one"}
        - {name: key, in: query, schema: {type: string}, description: "Only the acts with this one"}
        - {name: spool, in: query, schema: {type: string}, description: "Only the acts with this one"}
        - {name: target, in: query, schema: {type: string}, description: "Only the acts with this one"}
        - {name: action, in: query, schema: {type: string}, description: "Such as queue.purge, or queue for all of that kind"}
        - {name: outcome, in: query, schema: {type: string, enum: [done, refused, unknown]}, description: "Only the acts that ended so"}
        - {name: since, in: query, schema: {type: string, format: date-time}, description: "The earliest time"}
        - {name: until, in: query, schema: {type: string, format: date-time}, description: "The time before which"}
      responses:
        "200":
          description: Oldest first. A page may be empty and have a next.
          content:
            application/json: {schema: {$ref: "#/components/schemas/ActPage"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/encryption:
    get:
      operationId: describeEncryption
      tags: [cluster]
      summary: Say how far each node's data is encrypted (operator)
      responses:
        "200":
          description: Every node, also one that could not be asked
          content:
            application/json: {schema: {$ref: "#/components/schemas/Encryption"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/clock:
    get:
      operationId: describeClocks
      tags: [cluster]
      summary: List the spools whose time is in doubt (operator)
      responses:
        "200":
          description: Those of the whole cluster, and those that could not be asked
          content:
            application/json: {schema: {$ref: "#/components/schemas/Clocks"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/clock/confirm:
    post:
      operationId: confirmClock
      tags: [cluster]
      summary: Confirm the time, so that overdue messages expire (operator)
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/ClockConfirmation"}}
      responses:
        "200":
          description: The spools that were in doubt, as they stood before. One with a problem is not confirmed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Clocks"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/cluster:
    get:
      operationId: describeCluster
      tags: [cluster]
      summary: Describe the cluster (operator)
      responses:
        "200":
          description: As this node sees it
          content:
            application/json: {schema: {$ref: "#/components/schemas/Cluster"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/cluster/nodes/{node}:
    parameters:
      - $ref: "#/components/parameters/node"
    put:
      operationId: addNode
      tags: [cluster]
      summary: "Add a node, or change its address (operator)"
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/NodeAddress"}}
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeNode
      tags: [cluster]
      summary: Remove a node (operator)
      responses:
        "200":
          description: Removed
          content:
            application/json: {schema: {$ref: "#/components/schemas/Removal"}}
        "202":
          description: Spools or the catalog still count on it; ask again, until a 200 or a 404
          content:
            application/json: {schema: {$ref: "#/components/schemas/Removal"}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/log/{number}:
    get:
      operationId: shipLog
      tags: [cluster]
      summary: Stream a spool's snapshot and log (operator)
      description: It serves `bobbin follow` and `bobbin backup`, whose engine writes the query and reads the stream.
      parameters:
        - {name: number, in: path, required: true, schema: {type: integer, format: int64, minimum: 0}, description: "The spool's, or 0 for the catalog"}
        - {name: follower, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The reader's id, or 0 for a backup"}
        - {name: cluster, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The cluster that its copy came from"}
        - {name: generation, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The generation of its copy"}
        - {name: index, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The last entry that it has"}
        - {name: term, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "That entry's term"}
        - {name: format, in: query, schema: {type: integer, format: int64, minimum: 0}, description: "The newest format that it reads"}
      responses:
        "200":
          description: Checksummed blocks
          content:
            application/octet-stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/follower:
    get:
      operationId: describeFollower
      tags: [cluster]
      summary: Report a follower's lag (operator)
      responses:
        "200":
          description: Only a follower answers so
          content:
            application/json: {schema: {$ref: "#/components/schemas/Follower"}}
        default: {$ref: "#/components/responses/Error"}
  /v1/whoami:
    get:
      operationId: whoAmI
      tags: [server]
      summary: Describe the caller
      responses:
        "200":
          description: "Its account, role and spools"
          content:
            application/json: {schema: {$ref: "#/components/schemas/Identity"}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: health
      tags: [server]
      summary: Report trouble
      description: "It needs no key, and lists the problems only to the operator's."
      responses:
        "200":
          description: Serving
          content:
            application/json: {schema: {$ref: "#/components/schemas/Health"}}
        "503":
          description: Not serving
          content:
            application/json: {schema: {$ref: "#/components/schemas/Health"}}
        default: {$ref: "#/components/responses/Error"}
  /readyz:
    get:
      operationId: ready
      tags: [server]
      summary: Say whether the spool default would be served
      security: []
      responses:
        "200":
          description: It would
          content:
            application/json: {schema: {$ref: "#/components/schemas/Health"}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: metrics
      tags: [server]
      summary: Report in Prometheus's format
      responses:
        "200":
          description: The metrics of this node
          content:
            text/plain: {schema: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /openapi.yaml:
    get:
      operationId: openAPI
      tags: [server]
      summary: Fetch this document
      security: []
      responses:
        "200":
          description: The document
          content:
            application/yaml: {schema: {type: object}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: "A key's secret. A server that has no keys needs none."}

  parameters:
    spool: {name: spool, in: path, required: true, schema: {type: string}, description: Every account has the spool default}
    queue: {name: queue, in: path, required: true, schema: {type: string}}
    topic: {name: topic, in: path, required: true, schema: {type: string}}
    subscription: {name: name, in: path, required: true, schema: {type: string}, description: "Its queue, or its id"}
    account: {name: account, in: path, required: true, schema: {type: string}}
    node: {name: node, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: The size of a page}
    after: {name: after, in: query, schema: {type: string}, description: The next of the page before}
    uid: {name: uid, in: query, schema: {type: string}, description: Refuse with 412 unless the queue or the topic has it}
    addedTotal: {name: addedTotal, in: query, schema: {type: integer, format: int64, minimum: 0}, description: Refuse with 412 unless the queue's stats have it}
    nackedTotal: {name: nackedTotal, in: query, schema: {type: integer, format: int64, minimum: 0}, description: Refuse with 412 unless the queue's stats have it}
    failedTotal: {name: failedTotal, in: query, schema: {type: integer, format: int64, minimum: 0}, description: Refuse with 412 unless the queue's stats have it}
    force: {name: mode, in: query, required: true, schema: {type: string, enum: [force]}, description: Confirms that messages are dropped}
    wantHandle: {name: handle, in: query, schema: {type: boolean}, description: Return handles too}
    waitSeconds: {name: waitSeconds, in: query, schema: {type: integer, minimum: 0, maximum: 20}, description: How long to wait for a message; 20 if absent}
    wait: {name: wait, in: query, schema: {type: string}, description: "In place of waitSeconds, a duration such as 250ms"}
    lease: {name: Spooler-Lease, in: header, required: true, schema: {type: string}, description: From a receive}
    handle: {name: Spooler-Handle, in: header, required: true, schema: {type: string}, description: From a listing or a send}
    delaySeconds: {name: Spooler-Delay-Seconds, in: header, schema: {type: integer, minimum: 0, maximum: 604800}, description: Time until it is visible}
    delay: {name: Spooler-Delay, in: header, schema: {type: string}, description: "In place of Spooler-Delay-Seconds, a duration such as 1h30m"}
    dedupString: {name: Spooler-Dedup-String, in: header, schema: {type: string, minLength: 1, maxLength: 128}, description: A repeat within the queue's dedup window is not stored}
    dedupHash: {name: Spooler-Dedup-Hash, in: header, schema: {type: string, pattern: "^[0-9a-fA-F]{32}$"}, description: "In place of the string, the first 16 bytes of its SHA-256"}
    group: {name: Bobbin-Group, in: header, schema: {type: string, minLength: 1, maxLength: 128}, description: "The order key on a FIFO queue, and the tenant on any other"}
    priority: {name: Bobbin-Priority, in: header, schema: {type: integer, minimum: 0, maximum: 9}, description: Higher goes first. A FIFO queue takes only 0.}
    deliverAt: {name: Bobbin-Deliver-At, in: header, schema: {type: string, format: date-time}, description: "In place of a delay, when it becomes visible; up to 366 days ahead"}
    uniqueKey: {name: Bobbin-Unique-Key, in: header, schema: {type: string, minLength: 1, maxLength: 128}, description: Nothing is stored while a message with the key is not done}
    types: {name: Bobbin-Types, in: header, schema: {type: string}, description: "The types of the Bobbin-Header- lines that are no plain strings, as in count=Number&logo=Binary"}
    traceparent: {name: traceparent, in: header, schema: {type: string}, description: "A W3C trace context, which travels with the message"}
    tracestate: {name: tracestate, in: header, schema: {type: string}, description: Travels with traceparent}
    error: {name: error, in: query, schema: {type: string, minLength: 1, maxLength: 1024}, description: Only the messages whose last error contains it}
    idempotencyKey: {name: Bobbin-Idempotency-Key, in: header, schema: {type: string, minLength: 1, maxLength: 128}, description: Makes the request safe to repeat for 5 minutes}

  headers:
    Spooler-Lease: {schema: {type: string}, description: Settles this delivery}
    Spooler-Handle: {schema: {type: string}, description: Only if it was asked for}
    Spooler-Message-Id: {schema: {type: string}, description: Such as 1-17}
    Spooler-Message-Retries: {schema: {type: integer}, description: Nacks and timeouts so far}
    Spooler-Message-State: {schema: {$ref: "#/components/schemas/State"}, description: Where it stands}
    Spooler-Message-Created-At: {schema: {type: string, format: date-time}, description: When it was sent}
    Spooler-Message-Visible-At: {schema: {type: string, format: date-time}, description: When its delay ends}
    Spooler-Message-Expires-At: {schema: {type: string, format: date-time}, description: Absent if it never expires}
    Spooler-Lease-Expires-At: {schema: {type: string, format: date-time}, description: Absent unless it has a lease with a timeout}
    Bobbin-Group: {schema: {type: string}, description: Absent if it has none}
    Bobbin-Attempt: {schema: {type: integer}, description: "The number of this delivery, through every API. Absent for the first."}
    Bobbin-Priority: {schema: {type: integer}, description: Absent if it is 0}
    Bobbin-Last-Error: {schema: {type: string}, description: "Its first 512 bytes, percent-encoded"}
    Bobbin-Types: {schema: {type: string}, description: The types of the Bobbin-Header- lines that are no plain strings}
    Bobbin-Headers-Omitted: {schema: {type: integer}, description: How many of its headers did not fit in this reply's head}
    Bobbin-Unique-Key: {schema: {type: string}, description: Absent if it has none}
    Bobbin-Sqs-Message-Id: {schema: {type: string}, description: Its id as SQS spells it}

  requestBodies:
    Reason:
      content:
        text/plain: {schema: {type: string, description: What went wrong. Its first 4 KiB become the message's lastError.}}

  responses:
    Error:
      description: A refusal, or with 500 an unknown outcome
      headers:
        Bobbin-Error: {schema: {type: string}, description: "The kind, or unavailable for a 503. An error without it is a proxy's."}
        Retry-After: {schema: {type: integer}, description: "Seconds to wait, with a 429 or a 503"}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Error"}}

  schemas:
    Payload: {type: string, format: binary}
    Frames: {type: string, format: binary, description: "Each frame is a 4-byte big-endian length, and that many bytes"}
    State: {type: string, enum: [delayed, visible, pending, failed, unavailable]}
    Role: {type: string, enum: [admin, full, worker, send-only, receive-only, read-only, metrics]}
    Error:
      type: object
      required: [message]
      properties:
        kind: {type: string, description: "What to branch on, such as stale_token. A 503 has none."}
        message: {type: string}
        details: {type: object}
    Batch:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/NewMessage"}}
    NewMessage:
      type: object
      description: It has exactly one of body and bodyBase64
      properties:
        body: {type: string}
        bodyBase64: {type: string, format: byte}
        delaySeconds: {type: integer, minimum: 0, maximum: 604800}
        dedupKey: {type: string}
        group: {type: string}
        priority: {type: integer, minimum: 0, maximum: 9}
        deliverAt: {type: string, format: date-time, description: In place of a delay; up to 366 days ahead}
        uniqueKey: {type: string}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
    Commit:
      type: object
      properties:
        ack: {type: array, maxItems: 1000, items: {type: string}, description: Leases}
        send: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Outgoing"}}
    Outgoing:
      type: object
      description: A NewMessage, and its queue or else its topic
      properties:
        queue: {type: string}
        body: {type: string}
        bodyBase64: {type: string, format: byte}
        delaySeconds: {type: integer, minimum: 0, maximum: 604800}
        dedupKey: {type: string}
        group: {type: string}
        priority: {type: integer, minimum: 0, maximum: 9}
        deliverAt: {type: string, format: date-time, description: In place of a delay; up to 366 days ahead}
        uniqueKey: {type: string}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
        topic: {type: string, description: "In place of queue"}
    Schedule:
      type: object
      required: [cron]
      properties:
        name: {type: string}
        cron: {type: string, description: "Five fields, or such as @hourly or @every 90s"}
        timeZone: {type: string, default: UTC}
        paused: {type: boolean}
        body: {type: string}
        bodyBase64: {type: string, format: byte}
        delaySeconds: {type: integer, minimum: 0, maximum: 604800}
        group: {type: string}
        priority: {type: integer, minimum: 0, maximum: 9}
        uniqueKey: {type: string}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
        next: {type: array, items: {type: string, format: date-time}, description: "The coming ticks, up to five. A request's are ignored."}
    SchedulePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
        next: {type: string}
    Headers: {type: object, additionalProperties: {type: string}, description: "By name. They are the message's SQS attributes, and a binary value is in base64."}
    HeaderTypes: {type: object, additionalProperties: {type: string}, description: "The type of each header that is no plain string: Number or Binary, or any type with a dot and a label"}
    Receipt:
      type: object
      required: [ids]
      properties:
        ids: {type: array, items: {type: string}, description: A duplicate has its original's}
        duplicates: {type: array, items: {type: integer}, description: Places in the batch}
    Deliveries:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
    Delivery:
      type: object
      required: [lease, id, retries, createdAt]
      properties:
        lease: {type: string}
        id: {type: string}
        retries: {type: integer}
        createdAt: {type: string, format: date-time}
        leaseExpiresAt: {type: string, format: date-time}
        group: {type: string}
        body: {type: string, description: If the payload is UTF-8}
        bodyBase64: {type: string, format: byte, description: Otherwise}
        attempt: {type: integer, description: "The number of this delivery, through every API"}
        priority: {type: integer, minimum: 0, maximum: 9}
        lastError: {type: string, description: Of the latest attempt that gave one}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
    AckResult:
      type: object
      required: [acked, stale]
      properties:
        acked: {type: integer}
        stale: {type: array, items: {type: integer}, description: Places of the leases that had ended}
    Spool:
      type: object
      required: [name, queueCount, stats]
      properties:
        name: {type: string}
        queueCount: {type: integer}
        stats: {$ref: "#/components/schemas/Stats"}
    Queue:
      type: object
      required: [name, uid, createdAt, state, settings, stats]
      properties:
        name: {type: string}
        uid: {type: string, description: New each time the name is created}
        createdAt: {type: string, format: date-time}
        state: {type: string, enum: [active, draining]}
        settings: {$ref: "#/components/schemas/Settings"}
        stats: {$ref: "#/components/schemas/Stats"}
        deadLetter: {$ref: "#/components/schemas/DeadLetter"}
    # Code generated by "go generate ./engine/settings". DO NOT EDIT.
    Settings:
      type: object
      properties:
        leaseTimeoutSeconds: {type: integer, format: int64, minimum: 0, maximum: 31536000, description: "How long a receiver has to settle a message. With 0 a lease lasts until it is settled, the server restarts, or the spool's primary changes. Default: 300."}
        maxRetries: {type: integer, format: int64, minimum: 0, maximum: 65535, description: "Redeliveries before a message fails. A dead-letter rule takes its place. Default: 10."}
        retryBackoff: {$ref: "#/components/schemas/Backoff"}
        deadLetter: {$ref: "#/components/schemas/DeadLetter"}
        recvRateLimit: {$ref: "#/components/schemas/RateLimit"}
        groupRateLimit: {$ref: "#/components/schemas/RateLimit"}
        maxPending: {type: integer, format: int64, minimum: 0, maximum: 2147483647, nullable: true, description: "Most messages in flight, over all receivers and APIs. Default: no cap."}
        maxPendingPerGroup: {type: integer, format: int64, minimum: 0, maximum: 2147483647, nullable: true, description: "Most messages of one group in flight. A group at its cap holds no other back. Default: no cap."}
        paused: {type: boolean, description: "Delivers nothing, while sends go on. Default: false."}
        maxMessageBytes: {type: integer, format: int64, minimum: 0, maximum: 1048576, nullable: true, description: "Largest payload that the queue takes. It replaces the native API's 64 KiB, and is SQS's MaximumMessageSize. Default: each API's."}
        delaySeconds: {type: integer, format: int64, minimum: 0, maximum: 604800, description: "Delays each message that is sent with no delay of its own. Default: 0."}
        dedupWindowSeconds: {type: integer, format: int64, minimum: 0, maximum: 300, description: "How long a dedup key is remembered. With 0 keys are refused. A change forgets all keys, except on a FIFO queue. Default: 0."}
        retentionSeconds: {type: integer, format: int64, minimum: 0, nullable: true, description: "How long a message is kept after it first becomes visible. At most the plan's cap, or 100 years. Default: the plan's."}
        fifo: {type: boolean, description: "Delivers each group in order, and cannot be changed later. Default: false."}
        push: {$ref: "#/components/schemas/Push"}
        effectiveRetentionSeconds: {type: integer, format: int64, description: "Read-only: the retention within the plan's cap. 0 is for ever."}
    Backoff:
      type: object
      nullable: true
      description: "Delays each retry, doubling from the first delay to the longest. Jitter takes up to a quarter off. Default: off."
      required: [initialSeconds, maxSeconds]
      properties:
        initialSeconds: {type: integer, format: int64, minimum: 0, maximum: 604800, description: "First backoff: 1 to 604800"}
        maxSeconds: {type: integer, format: int64, minimum: 0, maximum: 604800, description: "Longest backoff: 1 to 604800"}
    DeadLetter:
      type: object
      nullable: true
      description: "Moves a message to another queue after so many deliveries. It counts those of every API, and takes the place of maxRetries. Default: off."
      required: [queue, maxAttempts]
      properties:
        queue: {type: string, description: "Dead-letter queue: a queue's name"}
        maxAttempts: {type: integer, format: int64, minimum: 0, description: "Max attempts: at least 1"}
    RateLimit:
      type: object
      nullable: true
      description: "Paces deliveries, with an interval between them and a burst. All receivers share it, and wait for it. Default: off."
      required: [intervalMicros, burst]
      properties:
        intervalMicros: {type: integer, format: int64, minimum: 0, maximum: 31536000000000, description: "Time between deliveries: 10000 to 31536000000000"}
        burst: {type: integer, format: int64, minimum: 0, maximum: 2147483647, description: "Burst: 1 to 2147483647"}
    # End of the generated schemas.
    Stats:
      type: object
      description: Fields that end in Total count from startedAt. The others are what is stored at sampledAt.
      required:
        [startedAt, sampledAt, total, dataBytes, delayed, visible, pending, failed, unavailable,
         addedTotal, ackedTotal, nackedTotal, releasedTotal, failedTotal, discardedTotal, expiredTotal]
      properties:
        startedAt: {type: string, format: date-time}
        sampledAt: {type: string, format: date-time}
        oldestVisibleAt: {type: string, format: date-time}
        total: {type: integer, format: int64}
        dataBytes: {type: integer, format: int64}
        delayed: {type: integer, format: int64}
        visible: {type: integer, format: int64}
        pending: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        unavailable: {type: integer, format: int64}
        addedTotal: {type: integer, format: int64}
        ackedTotal: {type: integer, format: int64}
        nackedTotal: {type: integer, format: int64}
        releasedTotal: {type: integer, format: int64}
        failedTotal: {type: integer, format: int64}
        discardedTotal: {type: integer, format: int64}
        expiredTotal: {type: integer, format: int64}
    Message:
      type: object
      description: A listing leaves out size and the fields after it
      required: [id, state, retries, createdAt]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        retries: {type: integer}
        group: {type: string}
        createdAt: {type: string, format: date-time}
        visibleAt: {type: string, format: date-time}
        leaseExpiresAt: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time}
        handle: {type: string}
        sqsMessageId: {type: string, description: The id as SQS spells it}
        priority: {type: integer, minimum: 0, maximum: 9}
        uniqueKey: {type: string}
        lastError: {type: string, description: Of the latest attempt that gave one}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
        size: {type: integer, description: Of the whole payload}
        offset: {type: integer, description: Where the part that a search gives starts}
        body: {type: string, description: If the bytes are UTF-8}
        bodyBase64: {type: string, format: byte, description: Otherwise}
        holds: {type: integer, description: Deliveries through SQS and Zaqar}
        origin: {type: string, description: The queue that a dead letter came from}
    SearchQuery:
      type: object
      properties:
        text: {type: string, description: Matched in either case of its ASCII letters}
        state: {$ref: "#/components/schemas/State"}
        after: {type: string}
        limit: {type: integer, minimum: 0, maximum: 1000}
        error: {type: string, description: Only the messages whose last error contains it}
    PortableMessage:
      type: object
      description: An import ignores id, createdAt, state, attempts and lastError. It needs exactly one of body and bodyBase64.
      properties:
        id: {type: string}
        createdAt: {type: string, format: date-time}
        state: {type: string}
        attempts: {type: integer}
        lastError: {type: string}
        origin: {type: string}
        group: {type: string}
        priority: {type: integer}
        uniqueKey: {type: string}
        deliverAt: {type: string, format: date-time}
        ttlSeconds: {type: integer, format: int64}
        sqsDedupId: {type: string}
        xrayTrace: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        headerTypes: {type: object, additionalProperties: {type: string}}
        body: {type: string}
        bodyBase64: {type: string, format: byte}
    ExportPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/PortableMessage"}}
        next: {type: string}
        through: {type: string, description: The last message that the queue had at the first page}
    ImportBatch:
      type: object
      required: [bookmark, to]
      properties:
        bookmark: {type: string, description: Its name}
        from: {type: string, description: Its text so far}
        to: {type: string, description: "Another text, of up to 64 KiB. An empty one removes the bookmark."}
        messages: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/PortableMessage"}}
    Declarations:
      type: object
      properties:
        history: {$ref: "#/components/schemas/HistorySettings"}
        replication: {$ref: "#/components/schemas/Replication"}
        queues: {type: array, items: {$ref: "#/components/schemas/QueueDeclaration"}}
        topics: {type: array, items: {$ref: "#/components/schemas/TopicDeclaration"}}
        prune: {type: boolean, description: Delete what is not declared}
        dryRun: {type: boolean}
        digest: {type: string, description: "That of a dry run. It consents to those losses, and refuses any other changes."}
        assume: {$ref: "#/components/schemas/Assumption"}
    Assumption:
      type: object
      description: Changes to the account that a dry run checks, and takes as made. The account and the spool then need not exist.
      properties:
        number: {type: string}
        plan: {type: string}
        newSpools: {type: integer, description: How many are to be made beside the default one}
    QueueDeclaration:
      type: object
      required: [name]
      properties:
        name: {type: string}
        settings: {$ref: "#/components/schemas/Settings"}
        push: {$ref: "#/components/schemas/Push"}
        tags: {type: object, additionalProperties: {type: string}}
        attributes: {type: object, description: "Those of SQS, but for RedrivePolicy", additionalProperties: {type: string}}
        metadata: {type: object, description: "Keys of Zaqar's, but for those of a dead-letter rule", additionalProperties: true}
        schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}
    TopicDeclaration:
      type: object
      required: [name]
      properties:
        name: {type: string}
        settings: {$ref: "#/components/schemas/TopicSettings"}
        tags: {type: object, additionalProperties: {type: string}}
        attributes: {type: object, description: Those of SNS, additionalProperties: {type: string}}
        subscriptions: {type: object, description: By queue or URL, additionalProperties: {$ref: "#/components/schemas/SubscriptionTerms"}}
    Difference:
      type: object
      required: [changes, digest]
      properties:
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        digest: {type: string}
        stoppedBy: {type: string, description: Why a change failed after others had been made}
    Change:
      type: object
      required: [action, kind, name]
      properties:
        action: {type: string, enum: [create, update, delete]}
        kind: {type: string, enum: [spool, queue, schedule, topic, subscription]}
        name: {type: string}
        fields: {type: array, items: {$ref: "#/components/schemas/FieldChange"}}
        loses: {type: string}
        made: {type: boolean}
    FieldChange:
      type: object
      required: [name]
      properties:
        name: {type: string}
        from: {type: string}
        to: {type: string}
    SearchPage:
      type: object
      required: [items, searched]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Message"}}
        next: {type: string}
        searched: {type: integer, description: Messages looked at}
    Count:
      type: object
      required: [count]
      properties:
        count: {type: integer}
    Expiring:
      type: object
      required: [messages]
      properties:
        messages: {type: integer, format: int64}
    ErrorGroups:
      type: object
      required: [items, failed, deadLetters]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ErrorGroup"}, description: "Up to 100, largest first"}
        failed: {type: integer, format: int64}
        deadLetters: {type: integer, format: int64, description: Those that have not failed here}
        matches: {type: integer, format: int64, description: "With error, the messages in any state that have it, which a redrive by it takes. Absent if 0."}
    ErrorGroup:
      type: object
      required: [failed, messages, fewestAttempts, mostAttempts, first]
      properties:
        error: {type: string, description: Up to 200 bytes of the first line of their last error}
        origin: {type: string, description: The queue that they came from as dead letters}
        failed: {type: boolean}
        messages: {type: integer, format: int64}
        fewestAttempts: {type: integer}
        mostAttempts: {type: integer}
        first: {type: string, description: The id of the oldest}
    RedriveTerms:
      type: object
      properties:
        destination: {type: string, description: "If absent, the queue that each dead letter came from"}
        perSecond: {type: integer, minimum: 0, maximum: 1000000, description: 0 sets no pace}
        error: {type: string, description: Only the messages whose last error contains it}
    Redrive:
      type: object
      required: [startedAt, status, moved, total]
      properties:
        destination: {type: string, description: "If absent, the queue that each dead letter came from"}
        perSecond: {type: integer, minimum: 0, maximum: 1000000, description: 0 sets no pace}
        startedAt: {type: string, format: date-time}
        status: {type: string, enum: [running, completed, cancelled, lost_destination, unknown_origin, left_failed_messages, left_unreadable_messages, left_duplicates]}
        moved: {type: integer, format: int64}
        total: {type: integer, format: int64}
        error: {type: string, description: Only the messages whose last error contains it}
    HistorySettings:
      type: object
      properties:
        enabled: {type: boolean, description: Turning it off erases history}
        keepPayloads: {type: boolean, description: Replay needs it}
        maxAgeSeconds: {type: integer, format: int64, minimum: 60, maximum: 315360000}
        maxBytes: {type: integer, format: int64, minimum: 1048576, maximum: 274877906944}
    History:
      type: object
      required: [settings, bytes, gaps]
      properties:
        settings: {$ref: "#/components/schemas/HistorySettings"}
        first: {type: integer, format: int64}
        last: {type: integer, format: int64}
        since: {type: string, format: date-time}
        payloadsSince: {type: string, format: date-time, description: How far back a replay can reach}
        bytes: {type: integer, format: int64}
        gaps: {type: array, items: {$ref: "#/components/schemas/Gap"}}
    Gap:
      type: object
      description: Entries that history lacks
      required: [first, last]
      properties:
        first: {type: integer, format: int64}
        last: {type: integer, format: int64}
    Event:
      type: object
      required: [position, kind]
      properties:
        position: {type: string, description: "An entry and a number within it, such as 17.3"}
        time: {type: string, format: date-time}
        kind: {type: string, description: "Such as sent, leased, acked or gap. Skip one that you do not know."}
        queue: {type: string}
        id: {type: string}
        state: {$ref: "#/components/schemas/State"}
        until: {type: string, format: date-time, description: "The end of its lease, delay or lifetime"}
        size: {type: integer}
        group: {type: string}
        otherQueue: {type: string, description: "Where a dead letter came from, or a move led"}
        newId: {type: string}
        lost: {$ref: "#/components/schemas/Gap"}
        priority: {type: integer, minimum: 0, maximum: 9}
        uniqueKey: {type: string}
        error: {type: string, description: The reason of a nack or a fail}
        schedule: {type: string}
        topic: {type: string, description: "The one that it concerns, or that a copy came from"}
        original: {type: string, description: "The id of the publish that a copy was made of"}
        subscription: {type: string, description: "Its queue, or else its id"}
        filtered: {type: integer, format: int64, description: "How many subscriptions did not want a published message"}
        replayed: {type: boolean}
    MessageHistory:
      type: object
      required: [id, items, complete]
      properties:
        id: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {type: string}
        complete: {type: boolean, description: Whether history has all its events}
        sqsMessageId: {type: string, description: The id as SQS spells it}
        headers: {$ref: "#/components/schemas/Headers"}
        headerTypes: {$ref: "#/components/schemas/HeaderTypes"}
    PastPurge:
      type: object
      required: [position, time, kind, kept, sentBack, undone]
      properties:
        position: {type: string}
        time: {type: string, format: date-time}
        kind: {type: string, enum: [purged, queue_deleted]}
        messages: {type: integer, format: int64, description: "How many it removed, unless it is older than format 2"}
        kept: {type: boolean, description: History has what an undo needs}
        sentBack: {type: integer, format: int64}
        into: {type: string, description: Where an undo has sent them}
        undone: {type: boolean}
    PastPurgePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/PastPurge"}}
        next: {type: string}
    ReplayTerms:
      type: object
      description: It has either from or undo
      properties:
        from: {type: string, format: date-time}
        to: {type: string, format: date-time, description: "Exclusive, and now by default"}
        key: {type: string, description: "With from, send only what earlier runs with this key have not"}
        undo: {type: boolean, description: "Take what the last purge or deletion removed, and no undo has sent back"}
        again: {type: boolean, description: "With undo, also take what has been sent back"}
        position: {type: string, description: "With undo, an earlier one"}
        into: {type: string, description: Another queue to send to}
        after: {type: string, description: Leave out the messages up to this old id}
        dryRun: {type: boolean}
    Replay:
      type: object
      required: [into, total, bytes, sent, done]
      properties:
        into: {type: string}
        createsQueue: {type: boolean}
        schedules: {type: integer, description: How many come back with the queue}
        alreadyUndone: {type: boolean, description: Earlier runs have completed the undo}
        sentBefore: {type: integer, format: int64, description: What other runs of the same replay have sent}
        undoes: {$ref: "#/components/schemas/Event"}
        total: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        sent: {type: integer, format: int64}
        last: {type: string, description: The old id of the last message sent}
        done: {type: boolean}
    Account:
      type: object
      required: [name, number, plan, status, caps]
      properties:
        name: {type: string}
        number: {type: string, description: The 12 digits that SQS knows it by}
        plan: {type: string, description: Empty for the server's default}
        status: {type: string, enum: [active, suspended, blocked]}
        caps: {$ref: "#/components/schemas/Caps"}
    AccountChange:
      type: object
      properties:
        number: {type: string}
        plan: {type: string}
        status: {type: string, enum: [active, suspended, blocked]}
    Caps:
      type: object
      description: 0 is no cap
      required: [spools, replicas, queues, messages, dataBytes, retentionSeconds, requestsPerSecond]
      properties:
        spools: {type: integer}
        replicas: {type: integer}
        queues: {type: integer}
        messages: {type: integer, format: int64}
        dataBytes: {type: integer, format: int64}
        retentionSeconds: {type: integer, format: int64}
        requestsPerSecond: {type: integer}
    KeyTerms:
      type: object
      required: [role]
      properties:
        role: {$ref: "#/components/schemas/Role"}
        spool: {type: string, description: Binds the key to one}
        label: {type: string}
        queues: {type: array, items: {type: string}, description: "The only queues and topics that it may use; * is any run of characters"}
        expiresAt: {type: string, format: date-time}
    Key:
      type: object
      required: [id, role, createdAt, revoked]
      properties:
        id: {type: string, description: Also its SQS access key}
        role: {$ref: "#/components/schemas/Role"}
        spool: {type: string, description: Binds the key to one}
        label: {type: string}
        createdAt: {type: string, format: date-time}
        revoked: {type: boolean}
        secret: {type: string}
        queues: {type: array, items: {type: string}, description: "The only queues and topics that it may use; * is any run of characters"}
        expiresAt: {type: string, format: date-time}
        lastUsedAt: {type: string, format: date-time, description: "Up to 10 minutes behind"}
    Identity:
      type: object
      required: [account, role, rights, spools, time]
      properties:
        time: {type: string, format: date-time, description: "By the server's clock"}
        account: {$ref: "#/components/schemas/Account"}
        keyId: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        rights: {type: array, items: {type: string, enum: [describe, read, send, receive, manage, administer]}}
        spools: {type: array, items: {type: string}}
        queues: {type: array, items: {type: string}, description: "The only queues and topics that it may use; * is any run of characters"}
    Replication:
      type: object
      properties:
        replicas: {type: integer, minimum: 0, maximum: 5, description: "0 is as many as the plan and the nodes allow, up to 3"}
        refuseSingleCopy: {type: boolean, description: "When growing from one replica, answer 503 until the second has filled"}
    SpoolReplicas:
      type: object
      required: [account, name, nodes, available, primary, committed, degraded, settled, members]
      properties:
        account: {type: string}
        name: {type: string}
        replicas: {type: integer, minimum: 0, maximum: 5, description: "0 is as many as the plan and the nodes allow, up to 3"}
        refuseSingleCopy: {type: boolean, description: "When growing from one replica, answer 503 until the second has filled"}
        nodes: {type: array, items: {type: string}, description: Where its copies should be}
        available: {type: boolean, description: "If false, the fields that follow are unknown"}
        primary: {type: string}
        committed: {type: integer, format: int64}
        degraded: {type: boolean, description: "It should have several copies, and only one is current"}
        refusal: {type: string, description: "In a cluster's status, the error that clients get from a degraded spool. Absent if it serves them."}
        settled: {type: boolean}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
    Member:
      type: object
      required: [node, witness, voting, lag, current, refilling]
      properties:
        node: {type: string}
        witness: {type: boolean, description: "A voter with no data, made by the first release. A full copy will replace it."}
        voting: {type: boolean}
        lag: {type: integer, format: int64, description: Committed entries that it is not known to have}
        current: {type: boolean}
        refilling: {type: boolean}
        lastSeen: {type: string, format: date-time, description: "When a replica that is not current was last heard from. Its lag is counted from where it was then."}
        lagUnknown: {type: boolean, description: Nothing is known of how far its log goes}
    Cluster:
      type: object
      required: [node, format, nodes, catalog, spools]
      properties:
        format: {type: integer, description: The one that the cluster writes. It rises once every node reads a newer one.}
        node: {type: string, description: The one that answered. A lone node has no name.}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        catalog: {$ref: "#/components/schemas/SpoolReplicas"}
        spools: {type: array, items: {$ref: "#/components/schemas/SpoolReplicas"}}
    Node:
      type: object
      required: [name, address, up, removing, draining, format]
      properties:
        name: {type: string}
        address: {type: string}
        up: {type: boolean}
        removing: {type: boolean}
        draining: {type: boolean}
        format: {type: integer, description: The newest that its release reads}
    Scrub:
      type: object
      required: [complete, copies]
      properties:
        complete: {type: boolean, description: No copy has a problem}
        copies:
          type: array
          items:
            type: object
            properties:
              node: {type: string, description: "Its name, or a follower's id"}
              follower: {type: boolean}
              problem: {type: string, description: Why it may still hold removed messages}
    Encryption:
      type: object
      required: [complete, nodes]
      properties:
        complete: {type: boolean, description: Every node has a master key and no clear data}
        nodes:
          type: array
          items:
            type: object
            properties:
              node: {type: string}
              masterKey: {type: string, description: The fingerprint of its key}
              clear: {type: array, items: {type: string}, description: The spools of which it may have clear files}
              problem: {type: string, description: Why it could not be asked}
    Clocks:
      type: object
      required: [spools]
      properties:
        spools: {type: array, items: {$ref: "#/components/schemas/SpoolClock"}}
    SpoolClock:
      type: object
      required: [account, spool, waiting, leapSeconds, skewSeconds]
      properties:
        account: {type: string}
        spool: {type: string}
        node: {type: string, description: Its primary}
        time: {type: string, format: date-time, description: What that node's clock says}
        waiting: {type: boolean, description: Whether nothing expires because the clock has leapt forward}
        leapSeconds: {type: integer, format: int64}
        until: {type: string, format: date-time, description: When the wait ends. Absent if the time must be confirmed or corrected.}
        skewSeconds: {type: integer, format: int64, description: How far the clock is ahead of stamps that do not follow it}
        problem: {type: string, description: Why the spool could not be asked or confirmed}
    ClockConfirmation:
      type: object
      required: [time]
      properties:
        time: {type: string, format: date-time, description: The time now. A primary's clock must agree to within 15 minutes.}
    NodeAddress:
      type: object
      required: [address]
      properties:
        address: {type: string, description: Where its peers reach it}
    NodeChoice:
      type: object
      required: [node]
      properties:
        node: {type: string}
    Removal:
      type: object
      required: [remaining]
      properties:
        remaining: {type: integer, description: Spools that still count on the node}
    RecoveryPoint:
      type: object
      required: [account, spool, hasCopy, entry, messages]
      properties:
        account: {type: string}
        spool: {type: string}
        hasCopy: {type: boolean}
        entry: {type: integer, format: int64, description: The last known to be committed}
        at: {type: string, format: date-time}
        messages: {type: integer, format: int64}
    Follower:
      type: object
      required: [current, lagSeconds, catalog, spools]
      properties:
        current: {type: boolean, description: Whether the catalog and every spool are}
        lagSeconds: {type: number, description: The greatest of theirs}
        catalog: {$ref: "#/components/schemas/Following"}
        spools: {type: array, items: {$ref: "#/components/schemas/Following"}}
    Following:
      type: object
      required: [account, name, entry, behind, lagSeconds, current, snapshot]
      properties:
        account: {type: string}
        name: {type: string}
        entry: {type: integer, format: int64, description: The last that it has stored}
        behind: {type: integer, format: int64, description: Entries that it knows to come after}
        lagSeconds: {type: number, description: The age of the oldest change that it may lack}
        current: {type: boolean, description: "It hears from the server, and has caught up"}
        snapshot: {type: boolean, description: It is taking one}
        problem: {type: string, description: Why its last try failed}
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok, degraded, unavailable, ready]}
        problems: {type: array, items: {type: string}}
    QueuePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Queue"}}
        next: {type: string}
    MessagePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Message"}}
        next: {type: string}
    RedrivePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Redrive"}}
        next: {type: string}
    AccountPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Account"}}
        next: {type: string}
    Usage:
      type: object
      required: [name]
      description: "For a key with patterns, a spool whose primary is another node has only its name. Describe that one by itself."
      properties:
        name: {type: string}
        queueCount: {type: integer}
        stats: {$ref: "#/components/schemas/Stats"}
        refusal: {type: string, description: "In place of the counts, why the spool does not answer"}
    UsagePage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Usage"}}
        next: {type: string}
    Tags:
      type: object
      required: [tags]
      properties:
        tags: {type: object, additionalProperties: {type: string, nullable: true}, description: "In a change, null removes a tag, and one that is left out stays"}
    Policy:
      type: object
      required: [policy]
      properties:
        policy: {type: string, description: "Its JSON, or empty for none"}
        arn: {type: string, description: "The Resource that names the queue or the topic. A change ignores it."}
    TrialTerms:
      type: object
      properties:
        body: {type: string}
        bodyBase64: {type: string, format: byte, description: In place of body}
        headers: {type: object, additionalProperties: {type: string}}
        headerTypes: {type: object, additionalProperties: {type: string}}
        filter: {type: object, nullable: true, description: A filter to try beside those of the subscriptions}
        filterOnBody: {type: boolean, description: "That filter looks at the payload, and not at the headers"}
    Trial:
      type: object
      required: [subscriptions, passes]
      properties:
        subscriptions: {type: array, items: {type: string}, description: "The queue, or else the id, of each that wants the message"}
        passes: {type: boolean, description: "The filter lets it through, or none was given"}
    SpoolPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Spool"}}
        next: {type: string}
    KeyPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Key"}}
        next: {type: string}
    TopicSettings:
      type: object
      properties:
        fifo: {type: boolean, description: "Cannot be changed later"}
        maxMessageBytes: {type: integer, format: int64, description: "As a queue's"}
        archiveSeconds: {type: integer, format: int64, description: "How long messages are kept for SNS's replays. Setting 0 erases them."}
    Topic:
      type: object
      required: [name, uid, createdAt, settings, subscriptions, stats]
      properties:
        name: {type: string}
        uid: {type: string, description: New each time the name is created}
        createdAt: {type: string, format: date-time}
        settings: {$ref: "#/components/schemas/TopicSettings"}
        subscriptions: {type: integer, format: int64}
        stats: {$ref: "#/components/schemas/TopicStats"}
    TopicStats:
      type: object
      required: [publishedTotal, deliveredTotal, filteredTotal, deadLetteredTotal, droppedTotal, archived]
      properties:
        publishedTotal: {type: integer, format: int64}
        deliveredTotal: {type: integer, format: int64}
        filteredTotal: {type: integer, format: int64}
        deadLetteredTotal: {type: integer, format: int64}
        droppedTotal: {type: integer, format: int64}
        archived: {type: integer, format: int64}
    SubscriptionTerms:
      type: object
      properties:
        filter: {type: object, nullable: true, description: A filter policy}
        filterOnBody: {type: boolean, description: "The filter looks at the payload, and not at the headers"}
        envelope: {type: boolean, description: "Wraps each message as SNS does"}
        deadLetterQueue: {type: string, description: "Gets what cannot be delivered"}
    Subscription:
      type: object
      required: [id, topic, createdAt]
      properties:
        id: {type: string}
        topic: {type: string}
        queue: {type: string}
        url: {type: string, description: "In place of queue, for one made through SNS"}
        createdAt: {type: string, format: date-time}
        filter: {type: object, nullable: true, description: A filter policy}
        filterOnBody: {type: boolean, description: "The filter looks at the payload, and not at the headers"}
        envelope: {type: boolean, description: "Wraps each message as SNS does"}
        deadLetterQueue: {type: string, description: "Gets what cannot be delivered"}
        paused: {type: boolean, description: "It gets nothing for now"}
    TopicReplayTerms:
      type: object
      properties:
        from: {type: string, format: date-time, description: "By default, all that history has"}
        to: {type: string, format: date-time, description: "By default, when the subscription began"}
        key: {type: string, description: Send only what earlier runs with this key have not}
        after: {type: string, description: "The last of a replay that was cut short"}
        dryRun: {type: boolean}
    PublishHistory:
      type: object
      required: [id, snsMessageId, items, filteredBy]
      properties:
        id: {type: string}
        snsMessageId: {type: string}
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        filteredBy: {type: array, items: {type: string}}
    Push:
      type: object
      nullable: true
      description: Has the server post each message to a URL. It is set as a whole, and null turns it off.
      required: [url]
      properties:
        url: {type: string, description: "It reads back with **** for its credentials"}
        secret: {type: string, description: "whsec_ and base64. A reply has it only if the server has just made it."}
        concurrency: {type: integer, minimum: 0, maximum: 1000, default: 32}
        timeoutSeconds: {type: integer, minimum: 0, maximum: 900, default: 30}
        headers: {type: object, additionalProperties: {type: string}, description: "Each value reads back as ****"}
        held: {type: boolean, description: "Read-only: a restore has stopped it"}
    PushTarget:
      type: object
      required: [url, backlog, failed, failures]
      properties:
        queue: {type: string}
        topic: {type: string}
        subscription: {type: string}
        url: {type: string}
        held: {type: boolean}
        backlog: {type: integer, format: int64}
        failed: {type: integer, format: int64, description: "Messages that have used up their attempts"}
        lastAt: {type: string, format: date-time}
        lastStatus: {type: integer, format: int64, description: "Absent if the call had no reply"}
        failures: {type: integer, format: int64, description: "Calls in a row that have failed"}
        lastError: {type: string}
        lastErrorAt: {type: string, format: date-time}
    Resumed:
      type: object
      required: [resumed]
      properties:
        resumed: {type: integer, format: int64}
    Act:
      type: object
      required: [position, time, action, outcome]
      properties:
        position: {type: string}
        time: {type: string, format: date-time}
        action: {type: string, description: "Such as queue.purge"}
        outcome: {type: string, enum: [done, refused, unknown]}
        key: {type: string}
        from: {type: string}
        api: {type: string}
        node: {type: string}
        account: {type: string}
        spool: {type: string}
        target: {type: string}
        detail: {type: string}
        skipped: {type: integer, format: int64, description: "Acts just before it that were left out"}
    TopicPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Topic"}}
        next: {type: string}
    SubscriptionPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        next: {type: string}
    PushTargetPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/PushTarget"}}
        next: {type: string}
    ActPage:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Act"}}
        next: {type: string}

// The JSON of the native API, as far as the console reads it.

/** @typedef {"delayed" | "visible" | "pending" | "failed" | "unavailable"} State */
/** @typedef {"describe" | "read" | "send" | "receive" | "manage" | "administer"} Right */

/**
 * @template T
 * @typedef {{items: T[], next?: string}} Page
 */

/**
 * @typedef {Record<State | "total" | "dataBytes" | "addedTotal" | "ackedTotal" | "nackedTotal", number>
 *   & {sampledAt: string, oldestVisibleAt?: string}} Stats
 */

/** @typedef {{name: string, queueCount: number, stats: Stats}} Spool */

/** @typedef {{effectiveRetentionSeconds: number, fifo: boolean} & Record<string, any>} Settings By the names in declared.js. */

/**
 * @typedef {object} Setting The declaration of a queue setting, or of one of its parts.
 * @property {string} name
 * @property {string} label
 * @property {"seconds" | "microseconds" | "count" | "switch" | "queue" | "group"} kind
 * @property {string} [hint]
 * @property {string} [blank] What an optional setting means while it is not set.
 * @property {boolean} [optional]
 * @property {boolean} [fixed] It cannot change once the queue exists.
 * @property {Setting[]} [parts]
 */

/**
 * @typedef {object} Queue
 * @property {string} name
 * @property {string} uid
 * @property {"active" | "draining"} state
 * @property {Settings} settings
 * @property {Stats} stats
 * @property {{queue: string, maxAttempts: number}} [deadLetter]
 */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} handle
 * @property {State} state
 * @property {number} retries
 * @property {number} size
 * @property {string} createdAt
 * @property {number} [offset]
 * @property {string} [body]
 * @property {string} [bodyBase64]
 * @property {string} [group]
 * @property {string} [visibleAt]
 * @property {string} [leaseExpiresAt]
 * @property {string} [expiresAt]
 * @property {number} [holds]
 * @property {string} [origin]
 */

/** @typedef {Page<Message> & {searched: number}} SearchPage */

/**
 * @typedef {object} Redrive
 * @property {string} startedAt
 * @property {string} [destination]
 * @property {"running" | "completed" | "cancelled" | "lost_destination" | "unknown_origin"
 *   | "left_failed_messages" | "left_unreadable_messages" | "left_duplicates"} status
 * @property {number} moved
 * @property {number} total
 */

/**
 * @typedef {object} PastEvent
 * @property {string} position
 * @property {string} kind
 * @property {string} [time]
 * @property {string} [queue]
 * @property {State} [state]
 * @property {string} [until]
 * @property {number} [size]
 * @property {string} [otherQueue]
 * @property {string} [newId]
 */

/** @typedef {Page<PastEvent> & {complete: boolean}} MessageHistory */
/** @typedef {{settings: {enabled: boolean, keepPayloads: boolean, maxBytes: number}, payloadsSince?: string}} History */

/**
 * @typedef {object} Replay
 * @property {string} into
 * @property {boolean} [createsQueue]
 * @property {PastEvent} [undoes]
 * @property {number} total
 * @property {number} bytes
 * @property {number} sent
 * @property {string} [last]
 * @property {boolean} done
 */

/** @typedef {Record<"spools" | "queues" | "messages" | "dataBytes" | "retentionSeconds" | "requestsPerSecond", number>} Caps */

/**
 * @typedef {object} Identity
 * @property {{name: string, plan: string, caps: Caps}} account
 * @property {string} [keyId]
 * @property {string} role
 * @property {Right[]} rights
 * @property {string[]} spools
 * @property {string} time
 */

/** @typedef {{name: string, address: string, up: boolean, removing: boolean, draining: boolean}} ClusterNode */

/**
 * @typedef {object} Member
 * @property {string} node
 * @property {boolean} witness
 * @property {boolean} voting
 * @property {number} lag
 * @property {boolean} [lagUnknown]
 * @property {string} [lastSeen]
 * @property {boolean} current
 * @property {boolean} refilling
 */

/**
 * @typedef {object} Replicas
 * @property {string} account
 * @property {string} name
 * @property {string[]} nodes
 * @property {boolean} available
 * @property {string} primary
 * @property {number} committed
 * @property {boolean} degraded
 * @property {string} [refusal]
 * @property {boolean} settled
 * @property {Member[]} members
 */

/** @typedef {{node: string, nodes: ClusterNode[], catalog: Replicas, spools: Replicas[]}} Cluster */

/** @typedef {{name: string, queueCount?: number, stats?: Stats, refusal?: string}} Usage */

/**
 * @typedef {object} Content What a message is sent with.
 * @property {string} [body]
 * @property {string} [bodyBase64]
 * @property {Record<string, string>} [headers]
 * @property {Record<string, string>} [headerTypes]
 * @property {string} [group]
 * @property {number} [priority]
 * @property {number} [delaySeconds]
 */

/** @typedef {Content & {name: string, cron: string, timeZone?: string, paused: boolean, uniqueKey?: string, next: string[]}} Schedule */

/**
 * @typedef {object} Topic
 * @property {string} name
 * @property {string} uid
 * @property {{fifo: boolean, maxMessageBytes: number, archiveSeconds: number}} settings
 * @property {number} subscriptions
 * @property {Record<`${"published" | "delivered" | "filtered" | "deadLettered" | "dropped"}Total` | "archived", number>} stats
 */

/**
 * @typedef {object} Subscription
 * @property {string} id
 * @property {string} [queue]
 * @property {string} [url]
 * @property {unknown} [filter]
 * @property {boolean} [filterOnBody]
 * @property {boolean} [envelope]
 * @property {string} [deadLetterQueue]
 * @property {boolean} [paused]
 */

/** @typedef {{url: string, concurrency: number, timeoutSeconds: number, headers?: Record<string, string>, held?: boolean}} Push */

/**
 * @typedef {object} PushTarget
 * @property {string} [queue]
 * @property {string} [topic]
 * @property {string} [subscription]
 * @property {string} url
 * @property {boolean} [held]
 * @property {number} backlog
 * @property {number} failed
 * @property {number} failures
 * @property {string} [lastAt]
 * @property {number} [lastStatus]
 * @property {string} [lastError]
 * @property {string} [lastErrorAt]
 */

/**
 * @typedef {object} Key
 * @property {string} id
 * @property {string} role
 * @property {string} [label]
 * @property {string} [spool]
 * @property {string[]} [queues]
 * @property {string} createdAt
 * @property {string} [expiresAt]
 * @property {string} [lastUsedAt]
 * @property {boolean} revoked
 */

/**
 * @typedef {Record<"position" | "time" | "action" | "outcome", string> & {skipped?: number}
 *   & Partial<Record<"key" | "from" | "api" | "account" | "spool" | "target" | "detail", string>>} Act
 */

export {};

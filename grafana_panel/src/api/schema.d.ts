// Generated from the backend's OpenAPI spec by `npm run types`. Do not edit.

export interface paths {
    "/v1/session": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Who is calling, and which monitors there are. */
        get: operations["session"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/queue": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Incidents in the order in which to review them. */
        get: operations["list_incidents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/incidents/{number}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** One incident. The id of one that was merged gives the incident that holds it now. */
        get: operations["incident"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/incidents/{number}/diagnosis": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What else moved with an incident, in a sentence and in charts of the given times. */
        get: operations["diagnose"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/incidents/{number}/notes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Add a note or ticket link. It shows on the incident's annotations too. */
        post: operations["add_note"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/notes/{number}/remove": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Remove a note. Removing it twice is harmless. */
        post: operations["remove_note"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/summary": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The entities with the most impact in a range, by default the last seven days, and totals by week. */
        get: operations["summarise"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/incidents/{number}/like": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** The alerts that wait for review and resemble this incident. */
        get: operations["like"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/chart": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** A series against its expected behaviour. With no times, its latest samples. */
        get: operations["chart"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/entities": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Entities whose name holds some text. */
        get: operations["entities"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/verdicts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Store verdicts, all or none. */
        post: operations["give_verdicts"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/verdicts/{number}/undo": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Undo a verdict. The one before it applies again. */
        post: operations["undo"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/rationale": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What a rationale would teach. */
        get: operations["rationale"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/progress": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Verdict counts, model versions and misses found. */
        get: operations["progress"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/learnt": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** What the model version in use has learnt, in words. */
        get: operations["list_learnt"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/updates": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Learn from the new verdicts now. */
        post: operations["update"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/rollback": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Go back to an earlier model version. This takes the Admin role. */
        post: operations["rollback"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Each monitor's last cycle, the series that are not scored, and the deliveries. */
        get: operations["health"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/works": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Planned works that are to come or ended in the last 30 days, and the last 100 that were entered. */
        get: operations["list_works"];
        put?: never;
        /** Mute entities, or one KPI of them, for a time. The same works sent twice count once. */
        post: operations["plan_works"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/works/{number}/cancel": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Stop muting. */
        post: operations["cancel_works"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/doubts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Tagged annotations that cannot be read as a verdict without asking. */
        get: operations["list_doubts"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/doubts/{number}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Say what an annotation meant. */
        post: operations["resolve_doubt"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/advance": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** In a demo or a review of files: learn from the verdicts, and move on a day. */
        post: operations["advance"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /** Problem */
        Problem: {
            /** Message */
            message: string;
        };
        /** Session */
        Session: {
            /** Login */
            login: string;
            /** Can Review */
            can_review: boolean;
            /** Can Administer */
            can_administer: boolean;
            /** Simulated */
            simulated: boolean;
            /** Can Advance */
            can_advance: boolean;
            /** Now */
            now: number;
            /**
             * Store
             * @description Send it as the header X-Kpiloop-Store, and another store refuses with 412
             */
            store: string;
            /** Monitors */
            monitors: components["schemas"]["MonitorView"][];
        };
        /** MonitorView */
        MonitorView: {
            /** Name */
            name: string;
            /**
             * Kind
             * @enum {string}
             */
            kind: "kpi" | "telemetry";
            /** Step */
            step: number;
            /**
             * Tags
             * @description The keys of its entities' tags, which dashboard variables may match
             */
            tags: string[];
            /** Variables */
            variables: components["schemas"]["VariableView"][];
            /**
             * Newest
             * @description The end of the newest period that was scored
             */
            newest: number | null;
        };
        /** VariableView */
        VariableView: {
            /** Name */
            name: string;
            /** Unit */
            unit: string;
        };
        /** Queue */
        Queue: {
            /** Items */
            items: components["schemas"]["Item"][];
            /** Total */
            total: number;
            /**
             * More
             * @description Counting stopped at `total`: at 20,000, or sooner for a wide filter
             */
            more: boolean;
            /**
             * Questions Left
             * @description Of today's budget
             */
            questions_left: number;
        };
        /**
         * Item
         * @description An incident in a list. The entity, variable and means are its strongest member's.
         */
        Item: {
            /** Id */
            id: number;
            /** Entity */
            entity: string;
            /**
             * Variable
             * @description Empty for telemetry and for missing data
             */
            variable: string;
            /**
             * Cause
             * @enum {string}
             */
            cause: "deviation" | "slide" | "chronic" | "silent" | "dead_feed";
            /** Unit */
            unit: string;
            /** Start */
            start: number;
            /** End */
            end: number;
            /** Expected */
            expected: number | null;
            /** Observed */
            observed: number | null;
            /**
             * Severity
             * @enum {string}
             */
            severity: "low" | "medium" | "high";
            /**
             * Impact
             * @description Comparable between cells and KPIs: hours of a typical cell's service
             */
            impact: number;
            /**
             * Impact Text
             * @description What it cost, in its KPI's own terms. Empty if unknown.
             */
            impact_text: string;
            /**
             * Alerted
             * @description False if held back
             */
            alerted: boolean;
            /**
             * Open
             * @description It has not ended
             */
            open: boolean;
            /**
             * Ending
             * @description How it ended, if it has and that is known
             */
            ending: ("recovered" | "level_changed" | "no_data" | "muted" | "dismissed" | "new_normal") | null;
            /** Monitor */
            monitor: string;
            /** Group */
            group: string;
            /**
             * Place
             * @description The entity, or the group if it is about several, or how many groups
             */
            place: string;
            /**
             * Episodes
             * @description More than one if it is recurring
             */
            episodes: number;
            /**
             * Extent
             * @description How many groups, such as sites, it spans
             */
            extent: number;
            /** Members */
            members: number;
            /**
             * Member Ids
             * @description Up to 1,000, to send back with a dismissal
             */
            member_ids: number[];
            /**
             * Firing
             * @description Its alert is on now
             */
            firing: boolean;
            /** Status */
            status: "unreviewed" | ("confirmed" | "dismissed" | "modified" | "added");
            /**
             * Disputed
             * @description Experts disagree, so it is asked again
             */
            disputed: boolean;
            /** @description The one that applies */
            verdict: components["schemas"]["VerdictView"] | null;
            /**
             * Why Asked
             * @default
             */
            why_asked: string;
        };
        /** VerdictView */
        VerdictView: {
            /** Id */
            id: number;
            /** Key */
            key: string;
            /** Incident */
            incident: number;
            /**
             * Kind
             * @enum {string}
             */
            kind: "confirmed" | "dismissed" | "modified" | "added";
            /** Reason */
            reason: ("expected" | "new_normal") | null;
            /**
             * Author
             * @description Empty for a tag verdict: Grafana does not record who edited a tag
             */
            author: string;
            /** At */
            at: number;
            window: components["schemas"]["Window"] | null;
            /** Rationale */
            rationale: string;
            /** Undone */
            undone: boolean;
        };
        /**
         * Window
         * @description The times of the first and last sample.
         */
        Window: {
            /**
             * Start
             * @description Milliseconds since 1970, UTC
             */
            start: number;
            /**
             * End
             * @description Milliseconds since 1970, UTC
             */
            end: number;
        };
        /** Detail */
        Detail: {
            item: components["schemas"]["Item"];
            /**
             * Members
             * @description The strongest 200, strongest first
             */
            members: components["schemas"]["Member"][];
            /**
             * Why
             * @description Why it was alerted or held back
             */
            why: string;
            /**
             * Verdicts
             * @description Every opinion, latest first
             */
            verdicts: components["schemas"]["VerdictView"][];
            /** Similar */
            similar: components["schemas"]["Similar"][];
            /**
             * Notes
             * @description Oldest first
             */
            notes: components["schemas"]["NoteView"][];
        };
        /** Contribution */
        Contribution: {
            /** Variable */
            variable: string;
            /** Unit */
            unit: string;
            /** Share */
            share: number;
            /** Expected */
            expected: number | null;
            /** Observed */
            observed: number | null;
        };
        /** Member */
        Member: {
            /** Id */
            id: number;
            /** Entity */
            entity: string;
            /**
             * Variable
             * @description Empty for telemetry and for missing data
             */
            variable: string;
            /**
             * Cause
             * @enum {string}
             */
            cause: "deviation" | "slide" | "chronic" | "silent" | "dead_feed";
            /** Unit */
            unit: string;
            /** Start */
            start: number;
            /** End */
            end: number;
            /** Expected */
            expected: number | null;
            /** Observed */
            observed: number | null;
            /**
             * Severity
             * @enum {string}
             */
            severity: "low" | "medium" | "high";
            /**
             * Impact
             * @description Comparable between cells and KPIs: hours of a typical cell's service
             */
            impact: number;
            /**
             * Impact Text
             * @description What it cost, in its KPI's own terms. Empty if unknown.
             */
            impact_text: string;
            /**
             * Alerted
             * @description False if held back
             */
            alerted: boolean;
            /**
             * Open
             * @description It has not ended
             */
            open: boolean;
            /**
             * Ending
             * @description How it ended, if it has and that is known
             */
            ending: ("recovered" | "level_changed" | "no_data" | "muted" | "dismissed" | "new_normal") | null;
            /**
             * Core
             * @description False for a bystander, which a verdict's labels leave out
             */
            core: boolean;
            /**
             * Tags
             * @description Of its entity
             */
            tags: {
                [key: string]: string;
            };
            /**
             * Contributions
             * @description Telemetry only, greatest first
             */
            contributions: components["schemas"]["Contribution"][];
        };
        /** NoteView */
        NoteView: {
            /** Id */
            id: number;
            /** Author */
            author: string;
            /** At */
            at: number;
            /** Text */
            text: string;
        };
        /** Similar */
        Similar: {
            item: components["schemas"]["Item"];
            verdict: components["schemas"]["VerdictView"];
            /** Similarity */
            similarity: number;
        };
        /** Diagnosis */
        Diagnosis: {
            /**
             * Summary
             * @description What the data shows, with no full stop. Empty if nothing can be said.
             */
            summary: string;
            /**
             * Since
             * @description When it began, if it began on all of a group's entities together
             */
            since: number | null;
            /**
             * Related
             * @description The entity's other KPIs that moved, then this KPI on its neighbours
             */
            related: components["schemas"]["Related"][];
        };
        /**
         * Chart
         * @description One series, thinned so that its spikes survive.
         */
        Chart: {
            /** Unit */
            unit: string;
            /** Step */
            step: number;
            /** Times */
            times: number[];
            /** Observed */
            observed: (number | null)[];
            /** Expected */
            expected: (number | null)[];
            /** Lower */
            lower: (number | null)[];
            /** Upper */
            upper: (number | null)[];
            /** Regions */
            regions: components["schemas"]["Region"][];
            /**
             * Note
             * @description Why the chart is incomplete, if it is
             */
            note: string;
        };
        /** Region */
        Region: {
            /** Incident */
            incident: number;
            /** Start */
            start: number;
            /** End */
            end: number;
            /** Status */
            status: "unreviewed" | ("confirmed" | "dismissed" | "modified" | "added");
            /** Alerted */
            alerted: boolean;
        };
        /** Related */
        Related: {
            /** Entity */
            entity: string;
            /** Variable */
            variable: string;
            /**
             * Change
             * @description What it did during the anomaly, in a few words
             */
            change: string;
            chart: components["schemas"]["Chart"];
        };
        /** NewNote */
        NewNote: {
            /** Text */
            text: string;
        };
        /** Done */
        Done: Record<string, never>;
        /** Summary */
        Summary: {
            /**
             * Worst
             * @description The worst 20
             */
            worst: components["schemas"]["Worst"][];
            /**
             * Weeks
             * @description Latest first
             */
            weeks: components["schemas"]["Week"][];
        };
        /**
         * Week
         * @description Of the alerted incidents that began in the seven days before `end`.
         */
        Week: {
            /** End */
            end: number;
            /** Incidents */
            incidents: number;
            /**
             * Time Open
             * @description Of them all together, in milliseconds
             */
            time_open: number;
            /** Confirmed */
            confirmed: number;
            /** False Alarms */
            false_alarms: number;
            /**
             * Learning
             * @description What the model in use learnt from that week's verdicts: the last three
             */
            learning: string[];
        };
        /** Worst */
        Worst: {
            /** Entity */
            entity: string;
            /** Group */
            group: string;
            /**
             * Impact
             * @description Within the range, of the incidents that were not dismissed
             */
            impact: number;
            /** Incidents */
            incidents: number;
            /**
             * Variable
             * @description The KPI with the most impact
             */
            variable: string;
            /** Chronic */
            chronic: boolean;
            /** Recurring */
            recurring: boolean;
        };
        /** Items */
        Items: {
            /** Items */
            items: components["schemas"]["Item"][];
        };
        /** Entities */
        Entities: {
            /**
             * Entities
             * @description The first 100, by name
             */
            entities: components["schemas"]["EntityView"][];
        };
        /** EntityView */
        EntityView: {
            /** Name */
            name: string;
            /** Tags */
            tags: {
                [key: string]: string;
            };
        };
        /** Recorded */
        Recorded: {
            /** Verdicts */
            verdicts: components["schemas"]["VerdictView"][];
            queue: components["schemas"]["Queue"] | null;
        };
        /** Opinions */
        Opinions: {
            /** Verdicts */
            verdicts: components["schemas"]["Opinion"][];
            /**
             * @description Which queue to send back, re-ranked by these verdicts
             * @default null
             */
            queue?: components["schemas"]["Filter"] | null;
        };
        /** Filter */
        Filter: {
            /**
             * Monitor
             * @description None means all
             * @default []
             */
            monitor?: string[];
            /**
             * View
             * @description `open` has every incident that has not ended, reviewed or not
             * @default queue
             * @enum {string}
             */
            view?: "open" | "queue" | "held_back" | "reviewed" | "all";
            /**
             * Start
             * @default null
             */
            start?: number | null;
            /**
             * End
             * @default null
             */
            end?: number | null;
            /**
             * Tag
             * @description key:value. Values of one key are alternatives.
             * @default []
             */
            tag?: string[];
            /**
             * Variable
             * @default []
             */
            variable?: string[];
            /**
             * Search
             * @description Each word must be in an entity's name, its tags or the KPI. Quote a whole name.
             * @default
             */
            search?: string;
            /**
             * Severity
             * @default []
             */
            severity?: ("low" | "medium" | "high")[];
            /**
             * Sort
             * @description Worst or newest first. By default, the view's own order.
             * @default null
             */
            sort?: ("impact" | "time") | null;
            /**
             * Limit
             * @default 50
             */
            limit?: number;
            /**
             * Offset
             * @default 0
             */
            offset?: number;
        };
        /**
         * Opinion
         * @description A verdict on its way to the store.
         */
        Opinion: {
            /**
             * Key
             * @description Chosen by the sender. A key that is sent twice counts once.
             */
            key: string;
            /**
             * Kind
             * @enum {string}
             */
            kind: "confirmed" | "dismissed" | "modified" | "added";
            /**
             * Incident
             * @description For every kind but added
             * @default null
             */
            incident?: number | null;
            /**
             * Members
             * @description Judge only these anomalies, apart from the rest
             * @default []
             */
            members?: number[];
            /**
             * Shown
             * @description The item's member_ids. A dismissal covers no alert that joined since.
             * @default []
             */
            shown?: number[];
            /**
             * Replaces
             * @description The keys of the incident's verdicts that the sender knows. If another applies by now, this one is refused with 409. Null replaces any.
             * @default null
             */
            replaces?: string[] | null;
            /**
             * Monitor
             * @description For added
             * @default null
             */
            monitor?: string | null;
            /**
             * Entity
             * @description For added
             * @default null
             */
            entity?: string | null;
            /**
             * Variable
             * @description For added, on a kpi monitor
             * @default null
             */
            variable?: string | null;
            /**
             * @description The true times for modified and added; for confirmed, where the rationale applies
             * @default null
             */
            window?: components["schemas"]["Window"] | null;
            /**
             * Reason
             * @description For dismissed
             * @default null
             */
            reason?: ("expected" | "new_normal") | null;
            /**
             * Rationale
             * @default
             */
            rationale?: string;
        };
        /**
         * Understood
         * @description What a rationale's text teaches. The rest is kept as a comment.
         */
        Understood: {
            /** Clauses */
            clauses: string[];
            /** Comment */
            comment: string;
        };
        /** Progress */
        Progress: {
            /** Days */
            days: components["schemas"]["DayCounts"][];
            /**
             * Versions
             * @description Latest first
             */
            versions: components["schemas"]["VersionView"][];
            /**
             * Precision
             * @description Significant among the reviewed alerts of the last 30 days
             */
            precision: number | null;
            /** Reviewed Alerts */
            reviewed_alerts: number;
            /**
             * Misses Found
             * @description Added, or held back and then confirmed, in the last 30 days
             */
            misses_found: number;
            /**
             * Pending
             * @description Verdicts that the next update will learn from
             */
            pending: number;
            /**
             * Undone
             * @description Undone verdicts that the next update will unlearn
             */
            undone: number;
            /** Next Update */
            next_update: number | null;
            /** Alerts By Day */
            alerts_by_day: [
                number,
                number
            ][];
        };
        /** DayCounts */
        DayCounts: {
            /** Day */
            day: number;
            /** Confirmed */
            confirmed: number;
            /** Dismissed */
            dismissed: number;
            /** Modified */
            modified: number;
            /** Added */
            added: number;
        };
        /** VersionView */
        VersionView: {
            /** Number */
            number: number;
            /** At */
            at: number;
            /** Author */
            author: string;
            /**
             * Outcome
             * @enum {string}
             */
            outcome: "initial" | "adopted" | "unproven" | "rejected" | "unchanged" | "restored";
            /** Why */
            why: string;
            /**
             * Verdicts
             * @description How many new verdicts lie behind it
             */
            verdicts: number;
            /**
             * Low
             * @description The three thresholds are those of the median KPI
             */
            low: number;
            /** Medium */
            medium: number;
            /** High */
            high: number;
            /** Current */
            current: boolean;
        };
        /** Learnt */
        Learnt: {
            /** Items */
            items: components["schemas"]["LearntView"][];
        };
        /** LearntView */
        LearntView: {
            /** Text */
            text: string;
            /**
             * Entity
             * @description Empty if it holds for every entity
             */
            entity: string;
            /** Variable */
            variable: string;
            /**
             * Verdicts
             * @description Undo these and update, to take it back
             */
            verdicts: components["schemas"]["VerdictView"][];
        };
        /** OfMonitor */
        OfMonitor: {
            /** Monitor */
            monitor: string;
        };
        /** Rollback */
        Rollback: {
            /** Monitor */
            monitor: string;
            /** Version */
            version: number;
        };
        /** Health */
        Health: {
            /** Monitors */
            monitors: components["schemas"]["MonitorStatus"][];
            /** Deliveries */
            deliveries: components["schemas"]["Delivery"][];
            /** Warnings */
            warnings: string[];
        };
        /** Delivery */
        Delivery: {
            /** Name */
            name: string;
            /** Last Success */
            last_success: number | null;
            /** Backlog */
            backlog: number;
            /** Error */
            error: string;
        };
        /** MonitorStatus */
        MonitorStatus: {
            /** Name */
            name: string;
            /**
             * State
             * @description Only `ok` means that fresh samples of all variables are being scored
             * @enum {string}
             */
            state: "ok" | "starting" | "training" | "idle" | "partial" | "stale" | "failing";
            /**
             * Problem
             * @description Why it is not `ok`, and what to do
             */
            problem: string;
            /**
             * Stale
             * @description It has no fresh data, or none at all
             */
            stale: boolean;
            /**
             * Late Samples
             * @description So far: they came after `late`, and were scored without paging
             */
            late_samples: number;
            /**
             * Too Late Samples
             * @description So far: they came too late to be scored
             */
            too_late_samples: number;
            /** Last Cycle */
            last_cycle: number | null;
            /** Seconds */
            seconds: number | null;
            /** Newest */
            newest: number | null;
            /**
             * Progress
             * @description 0 to 1 while history is being read
             */
            progress: number | null;
            /**
             * Ready
             * @description About when that will be done
             */
            ready: number | null;
            /**
             * Workers
             * @description Of its cluster, as of the last cycle
             */
            workers: components["schemas"]["WorkerView"][];
            /** Error */
            error: string;
            /** Series */
            series: number;
            /** Unscored Count */
            unscored_count: number;
            /**
             * Unscored
             * @description The first 200
             */
            unscored: components["schemas"]["Unscored"][];
        };
        /** Unscored */
        Unscored: {
            /** Entity */
            entity: string;
            /** Variable */
            variable: string;
            /** Why */
            why: string;
        };
        /** WorkerView */
        WorkerView: {
            /** Name */
            name: string;
            /** Threads */
            threads: number;
            /**
             * Memory
             * @description Bytes in use
             */
            memory: number;
            /** Memory Limit */
            memory_limit: number | null;
        };
        /** WorksList */
        WorksList: {
            /** Works */
            works: components["schemas"]["WorksView"][];
        };
        /** WorksView */
        WorksView: {
            /**
             * Id
             * @description None if it comes from the config
             */
            id: number | null;
            /** Monitor */
            monitor: string;
            /** Tags */
            tags: {
                [key: string]: string;
            };
            /** Start */
            start: number;
            /** End */
            end: number;
            /** Note */
            note: string;
            /** Author */
            author: string;
            /**
             * Variable
             * @description Empty means every variable
             */
            variable: string;
        };
        /** NewWorks */
        NewWorks: {
            /**
             * Start
             * @description Milliseconds since 1970, UTC
             */
            start: number;
            /**
             * End
             * @description Milliseconds since 1970, UTC
             */
            end: number;
            /** Monitor */
            monitor: string;
            /**
             * Tags
             * @description Empty means every entity
             */
            tags: {
                [key: string]: string;
            };
            /**
             * Variable
             * @description Mute only this KPI
             * @default
             */
            variable?: string;
            /**
             * Note
             * @default
             */
            note?: string;
        };
        /** Doubts */
        Doubts: {
            /** Doubts */
            doubts: components["schemas"]["Doubt"][];
        };
        /**
         * Doubt
         * @description A tagged annotation that cannot be read as a verdict without asking.
         */
        Doubt: {
            /** Annotation */
            annotation: number;
            /**
             * Problem
             * @enum {string}
             */
            problem: "conflict" | "which_series" | "which_detection";
            /** Message */
            message: string;
            /** Monitor */
            monitor: string | null;
            /** Start */
            start: number;
            /** End */
            end: number;
            /** Text */
            text: string;
            /**
             * Choices
             * @description The incidents that fit
             */
            choices: components["schemas"]["Item"][];
        };
        /** Resolution */
        Resolution: {
            /** @description Null if the annotation is no verdict after all */
            verdict: components["schemas"]["Opinion"] | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_incidents: {
        parameters: {
            query?: {
                /** @description None means all */
                monitor?: string[];
                /** @description `open` has every incident that has not ended, reviewed or not */
                view?: "open" | "queue" | "held_back" | "reviewed" | "all";
                start?: number | null;
                end?: number | null;
                /** @description key:value. Values of one key are alternatives. */
                tag?: string[];
                variable?: string[];
                /** @description Each word must be in an entity's name, its tags or the KPI. Quote a whole name. */
                search?: string;
                severity?: ("low" | "medium" | "high")[];
                /** @description Worst or newest first. By default, the view's own order. */
                sort?: ("impact" | "time") | null;
                limit?: number;
                offset?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Queue"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    incident: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Detail"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    diagnose: {
        parameters: {
            query?: {
                start?: number | null;
                end?: number | null;
                /** @description By default, the incident's strongest */
                anomaly?: number | null;
            };
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Diagnosis"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    add_note: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewNote"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NoteView"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    remove_note: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Done"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    summarise: {
        parameters: {
            query: {
                monitor: string;
                start?: number | null;
                end?: number | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Summary"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    like: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Items"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    chart: {
        parameters: {
            query: {
                monitor: string;
                start?: number | null;
                end?: number | null;
                entity: string;
                variable: string;
                points?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Chart"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    entities: {
        parameters: {
            query: {
                monitor: string;
                search?: string;
                /** @description Search the values of their tags too */
                in_tags?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Entities"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    give_verdicts: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Opinions"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Recorded"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    undo: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VerdictView"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    rationale: {
        parameters: {
            query: {
                monitor: string;
                text: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Understood"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    progress: {
        parameters: {
            query: {
                monitor: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Progress"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_learnt: {
        parameters: {
            query: {
                monitor: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Learnt"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    update: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["OfMonitor"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Progress"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    rollback: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Rollback"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Progress"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    health: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Health"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_works: {
        parameters: {
            query?: {
                monitor?: string | null;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["WorksList"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    plan_works: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewWorks"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["WorksView"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    cancel_works: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Done"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    list_doubts: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Doubts"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    resolve_doubt: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                number: number;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Resolution"];
            };
        };
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Done"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
    advance: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description OK */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Done"];
                };
            };
            /** @description Bad Request */
            400: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Problem"];
                };
            };
        };
    };
}

export type Status = "success" | "stopped-early" | "failed";

/** A review finding, as later reviews know it. */
export interface RememberedFinding {
  /** A digest of the path and of the line's text, which survives the line moving. */
  key: string;
  path: string;
  line?: number;
  body: string;
}

/** The hidden record in a comment: the thread's memory. Released versions must stay readable. */
export interface RunRecord {
  /** Tells this job's comment from that of another job in the same workflow run. */
  key: string;
  run: string;
  attempt: string;
  outcome: Status | "cooking" | "refused";
  request?: string;
  branch?: string;
  files?: string[];
  cost?: number;
  /** This is the comment that automatic reviews share. */
  shared?: boolean;
  reviewed?: string;
  findings?: RememberedFinding[];
}

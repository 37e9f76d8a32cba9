// Runs before each file of unit tests. The source has state, such as the known secrets, so it is loaded anew.
import { vi } from "vitest";

vi.resetModules();
vi.restoreAllMocks();
vi.unstubAllEnvs();

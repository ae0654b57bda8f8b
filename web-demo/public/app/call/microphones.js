import { byId, fill } from "../dom.js";

const NONE = "none";
const select = byId("microphone", HTMLSelectElement);

/** Browsers name their microphones only once one has been allowed, so call this again then. */
export async function listMicrophones() {
  const devices = (await navigator.mediaDevices?.enumerateDevices().catch(() => [])) ?? [];
  const named = devices.filter(({ kind, label, deviceId }) => kind === "audioinput" && label && deviceId !== "default");
  const chosen = select.value;
  const options = named.map((device) => new Option(device.label, device.deviceId));
  fill(select, new Option("System default", ""), ...options, new Option("None: I will type", NONE));
  select.value = chosen;
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

/** As `Call` takes it. */
export function chosenMicrophone() {
  return select.value === NONE ? false : select.value || true;
}

void listMicrophones();
navigator.mediaDevices?.addEventListener("devicechange", listMicrophones);

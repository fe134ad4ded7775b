// Keeps a socket open, through lost connections and restarts of the server.

const LONGEST_PAUSE_MS = 15000;

export function listen(path, { onMessage, greeting, onStatus }) {
  let failures = 0;
  const connect = () => {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}`);
    socket.onopen = () => greeting && socket.send(greeting);
    socket.onmessage = ({ data }) => {
      failures = 0;
      onStatus?.(true);
      onMessage(JSON.parse(data));
    };
    socket.onclose = () => {
      onStatus?.(false);
      setTimeout(connect, Math.min(500 * 2 ** failures++, LONGEST_PAUSE_MS) * (0.5 + Math.random()));
    };
  };
  connect();
}

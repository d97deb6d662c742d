export const load = () => ({ baseURL: process.env.GATEWAY_URL });

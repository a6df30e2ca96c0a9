export const replicationSettings = {};

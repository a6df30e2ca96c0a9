export const ownershipSettings = {};

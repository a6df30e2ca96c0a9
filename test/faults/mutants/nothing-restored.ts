export * from '../../../shared/objects/restore.ts';

export const isRestored = () => false;

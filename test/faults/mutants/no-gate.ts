export * from '../../../shared/sources/stages/staging.ts';

export const offerTo = ({ spec }) => ({ value: spec.candidate ?? spec.stable, isRollback: false });
